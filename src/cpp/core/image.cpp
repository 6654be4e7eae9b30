#include "tdq/image.hpp"

#include <algorithm>

#include "core/checks.hpp"
#include "core/float_mode.hpp"
#include "core/kernels/kernels.hpp"
#include "core/walk.hpp"

namespace tdq {
namespace {

using namespace detail;

constexpr Index kLongestSide = Index{1} << 24;
constexpr Byte kTopBit = 0x80;

// The last row of a plane needs no padding after it.
Status check_plane(const char* what, ConstBuffer plane, Index before, Index rows,
                   const Nv12Format& format) {
  const Index needed = before + (rows - 1) * format.pitch() + format.width;
  if (plane.data != nullptr && plane.bytes >= static_cast<std::uint64_t>(needed)) return {};
  return Status::error(
      Code::bad_argument,
      "%s holds %llu bytes, but NV12 at %lldx%lld with a stride of %lld needs %lld", what,
      static_cast<unsigned long long>(plane.bytes), printable(format.width),
      printable(format.height), printable(format.pitch()), printable(needed));
}

template <class Convert>
void each_row(const Nv12Format& format, Executor& executor, const Convert& convert) {
  const Index band = round_up(ceil_div(kParallelElements / 8, format.width), 2);
  const auto convert_band = [&](Index index) {
    const StandardFloatMode mode;
    const Index end = std::min((index + 1) * band, format.height);
    for (Index row = index * band; row < end; ++row) convert(row);
  };
  const bool is_small = format.width * format.height < kParallelElements;
  (is_small ? serial_executor() : executor)
      .run(ceil_div(format.height, band), convert_band, Direction::forwards);
}

Status to_nv12(const View& image, bool is_bgr, const Nv12Format& to, Buffer out,
               Executor& executor) {
  TDQ_TRY(check_view(image));
  TDQ_TRY(to.check());
  if (image.dtype != DType::uint8 && image.dtype != DType::int8) {
    return Status::error(Code::bad_dtype, "the image is %s, but must be uint8 or int8",
                         name_of(image.dtype));
  }
  const Shape& shape = image.shape;
  if (shape.rank() != 3 || shape[0] != to.height || shape[1] != to.width || shape[2] != 3) {
    return Status::error(Code::bad_argument, "the image's shape is %s, but must be %s",
                         ShapeText(shape).text, ShapeText({to.height, to.width, 3}).text);
  }
  const Index pitch = to.pitch();
  TDQ_TRY(check_output(out, to.frame_bytes(), DType::uint8, {to.frame_bytes() / pitch, pitch},
                       span_of(image)));
  auto* const frame = static_cast<Byte*>(out.data);
  const Byte flip = image.dtype == DType::int8 ? kTopBit : 0;
  std::fill(frame + to.height * pitch, frame + to.luma_bytes(), Byte{0});
  each_row(to, executor, [&](Index row) {
    constexpr Index kChunk = 2048;
    constexpr Byte kNoFill[16] = {};
    alignas(64) Byte planes[3][kChunk];
    Byte* const luma = frame + row * pitch;
    Byte* const chroma = frame + to.luma_bytes() + row / 2 * pitch;
    for (Index at = 0; at < to.width; at += kChunk) {
      const Index count = std::min(kChunk, to.width - at);
      kernels().move(
          {static_cast<const Byte*>(image.data) + row * image.strides[0] + at * image.strides[1],
           image.strides[2],
           image.strides[1],
           planes[0],
           kChunk,
           1,
           {3, count},
           1,
           0,
           kNoFill});
      if (is_bgr) kernels().weigh_colors(planes[0], planes[1], planes[2], count);
      kernels().flip_bytes(planes[0], count, flip, luma + at);
      if (row % 2 == 0)
        kernels().reduce_chroma(planes[to.nv21 ? 2 : 1], planes[to.nv21 ? 1 : 2], count, flip,
                                chroma + at);
    }
    std::fill(luma + to.width, luma + pitch, Byte{0});
    std::fill(chroma + to.width, chroma + pitch, Byte{0});
  });
  return {};
}

}  // namespace

Status Nv12Format::check() const {
  if (width < 2 || height < 2 || width > kLongestSide || height > kLongestSide) {
    return Status::error(Code::bad_argument,
                         "the image is %lldx%lld, but its sides must be from 2 to 2^24",
                         printable(width), printable(height));
  }
  if (width % 2 != 0 || height % 2 != 0) {
    return Status::error(
        Code::bad_argument,
        "the %s is %lld, which is odd, but NV12 has even sides: crop or pad the image",
        width % 2 != 0 ? "width" : "height", printable(width % 2 != 0 ? width : height));
  }
  if (pitch() < width || stride > kLongestSide) {
    return Status::error(Code::bad_argument,
                         "stride is %lld, but must be from the width, %lld, to 2^24",
                         printable(stride), printable(width));
  }
  if ((rows != 0 && rows < height) || rows > kLongestSide) {
    return Status::error(Code::bad_argument,
                         "rows is %lld, but must be from the height, %lld, to 2^24",
                         printable(rows), printable(height));
  }
  return {};
}

Status Nv12Format::check(ConstBuffer frame) const {
  TDQ_TRY(check());
  return check_plane("the frame", frame, luma_bytes(), height / 2, *this);
}

Status Nv12Format::check(ConstBuffer luma, ConstBuffer chroma) const {
  TDQ_TRY(check());
  TDQ_TRY(check_plane("the Y plane", luma, 0, height, *this));
  return check_plane("the UV plane", chroma, 0, height / 2, *this);
}

Status nv12_to_yuv444(ConstBuffer luma, ConstBuffer chroma, const Nv12Format& from, Yuv444Format to,
                      Buffer out, Executor& executor) {
  TDQ_TRY(from.check(luma, chroma));
  const Index pixels = from.width * from.height;
  for (const ConstBuffer plane : {luma, chroma}) {
    TDQ_TRY(check_output(out, 3 * pixels, to.is_signed ? DType::int8 : DType::uint8,
                         {from.height, from.width, 3}, plane));
  }
  each_row(from, executor, [&](Index row) {
    kernels().expand_chroma(static_cast<const Byte*>(luma.data) + row * from.pitch(),
                            static_cast<const Byte*>(chroma.data) + row / 2 * from.pitch(),
                            from.width, from.nv21, to.is_signed ? kTopBit : 0,
                            static_cast<Byte*>(out.data) + row * from.width * (to.planar ? 1 : 3),
                            to.planar ? pixels : 0);
  });
  return {};
}

Status nv12_to_yuv444(ConstBuffer frame, const Nv12Format& from, Yuv444Format to, Buffer out,
                      Executor& executor) {
  TDQ_TRY(from.check(frame));
  const auto luma_bytes = static_cast<std::size_t>(from.luma_bytes());
  return nv12_to_yuv444(
      {frame.data, luma_bytes},
      {static_cast<const Byte*>(frame.data) + luma_bytes, frame.bytes - luma_bytes}, from, to, out,
      executor);
}

Status yuv444_to_nv12(const View& image, const Nv12Format& to, Buffer out, Executor& executor) {
  return to_nv12(image, false, to, out, executor);
}

Status bgr_to_full_range_nv12(const View& image, const Nv12Format& to, Buffer out,
                              Executor& executor) {
  if (image.dtype != DType::uint8) {
    return Status::error(Code::bad_dtype, "a BGR image must be uint8");
  }
  return to_nv12(image, true, to, out, executor);
}

}  // namespace tdq
