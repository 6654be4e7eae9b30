// The C++ side of bench/cpp.py. Each function is all that a rig would write for the job.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <tdq/tdq.hpp>

#define EXPORTED extern "C" [[gnu::visibility("default")]]

namespace {

using tdq::Index;

constexpr Index kMapElements = Index{8} * 112 * 112;

void require(const tdq::Status& status) {
  if (status.ok()) return;
  std::fprintf(stderr, "%s\n", status.message());
  std::abort();
}

tdq::Layout channels_last() { return tdq::Layout("NCHW", "NHWC").align('C', 64); }

}  // namespace

EXPORTED void set_num_threads(int count) { require(tdq::set_num_threads(count)); }

EXPORTED void quantize(const float* x, std::int8_t* out, int count) {
  float scale = 0;
  require(tdq::quantize({x, {count}}, {}, {}, {out, static_cast<std::size_t>(count)},
                        tdq::ScalesOut{&scale}));
}

EXPORTED void dequantize(const std::int8_t* q, float* out, int count) {
  const float scale = 0.5F;
  require(tdq::dequantize(tdq::View(q, {count}), {}, {&scale}, {out, count * sizeof *out}));
}

EXPORTED void pack(const std::int8_t* maps, std::int8_t* out) {
  require(tdq::pack({maps, {8, 60, 112, 112}}, channels_last(), {out, 64 * kMapElements}));
}

EXPORTED void unpack(const std::int8_t* packed, std::int8_t* out) {
  require(tdq::unpack({packed, 64 * kMapElements}, channels_last(), {8, 60, 112, 112},
                      tdq::DType::int8, {out, 60 * kMapElements}));
}

EXPORTED void nv12_to_yuv444(const std::uint8_t* frame, std::uint8_t* out) {
  require(tdq::nv12_to_yuv444({frame, 1920 * 1620}, {1920, 1080}, {}, {out, 1920 * 1080 * 3}));
}

EXPORTED int count_mismatches(const float* golden, const float* actual, int count) {
  tdq::Error error;
  require(
      tdq::measure_error(tdq::View(golden, {count}), tdq::View(actual, {count}), {0.02}, error));
  return static_cast<int>(error.mismatches);
}

EXPORTED void fill_input_data(const float* image, std::int16_t* out, float scale, int side) {
  require(tdq::sigmastar::fill_input_data({image, {1, side, side, 3}}, scale, 0,
                                          {out, sizeof *out * side * side * 8}));
}

// The way of SigmaStar's manual: one value at a time, and the padding is left as it was.
EXPORTED void fill_by_loop(const float* image, std::int16_t* out, float scale, int zero_point,
                           int pixels, int channels) {
  const int pitch = (channels + 7) / 8 * 8;
  for (int pixel = 0; pixel < pixels; ++pixel, out += pitch) {
    for (int channel = 0; channel < channels; ++channel) {
      const float rounded = std::round(*image++ / scale + static_cast<float>(zero_point));
      out[channel] = static_cast<std::int16_t>(std::clamp(rounded, -32768.0F, 32767.0F));
    }
  }
}
