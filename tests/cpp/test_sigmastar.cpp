#include "reference.hpp"

namespace {

using tdq::Index;
using tdq::sigmastar::fill_input_data;

void check_pixels(Index channels, int zero_point, bool at_end) {
  constexpr Index kPixels = 35;
  constexpr float kScale = 0.5F;
  const Index pitch = (channels + 7) / 8 * 8;
  std::vector<float> image(kPixels * channels);
  // Ties on both sides of zero, and values that saturate.
  for (std::size_t i = 0; i < image.size(); ++i)
    image[i] = (static_cast<float>(i) - 20) * (i % 3 == 0 ? 999.0F : 0.25F);
  const Guarded out(2 * kPixels * pitch, at_end);
  CHECK_OK(fill_input_data({image.data(), {1, 5, 7, channels}}, kScale, zero_point, out.buffer()));
  for (Index i = 0; i < kPixels * pitch; ++i) {
    float expected = 0;
    if (const Index channel = i % pitch; channel < channels)
      expected = image[i / pitch * channels + channel] / kScale + static_cast<float>(zero_point);
    CHECK(read_at<std::int16_t>(out.data(), i) ==
          std::clamp(std::round(expected), -32768.0F, 32767.0F));
  }
}

}  // namespace

int main() {
  on_every_isa([](bool at_end) {
    for (const Index channels : {1, 3, 8, 9, 21}) {
      for (const int zero_point : {0, 3, -32768}) check_pixels(channels, zero_point, at_end);
    }
  });
  const float value = 2.5F;
  std::int16_t out[4] = {9, 9, 9, 9};
  CHECK_OK(fill_input_data({&value, {}}, 1, 0, {out, 8}, 4));
  CHECK(out[0] == 3 && out[1] == 0 && out[3] == 0);
  CHECK(says(fill_input_data({&value, {1}}, 1, 0, {out, 8}), "needs 16"));
  CHECK(says(fill_input_data({&value, {1}}, 1, Index{1} << 32, {out, 8}, 4), "must fit int16"));
  CHECK(says(fill_input_data({&value, {1}}, 0, 0, {out, 8}, 4), "must be positive"));
}
