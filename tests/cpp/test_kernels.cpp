// The arithmetic against the scalar reference, at every length around the vector widths.
#include <random>

#include "reference.hpp"

namespace {

using tdq::DType;
using tdq::Index;

std::mt19937 random_bits(1);

// Eighths, which are often ties, or any bits that make a moderate half float.
void fill_randomly(std::uint8_t* data, DType dtype, Index count) {
  for (Index i = 0; i < count; ++i) {
    const double wide = (static_cast<int>(random_bits() % 4001) - 2000) / 8.0;
    const auto single = static_cast<float>(wide);
    const auto half = static_cast<std::uint16_t>(random_bits() % 0x5000 | (random_bits() & 0x8000));
    const int size = tdq::size_of(dtype);
    const void* value = size == 8   ? static_cast<const void*>(&wide)
                        : size == 4 ? static_cast<const void*>(&single)
                                    : &half;
    std::memcpy(data + i * size, value, size);
  }
}

tdq::Scheme random_scheme() {
  tdq::Scheme scheme;
  constexpr int kBits[] = {4, 8, 8, 16};
  scheme.bits = kBits[random_bits() % 4];
  scheme.packed = scheme.bits == 4;
  scheme.is_signed = random_bits() % 3 != 0;
  if (random_bits() % 3 != 0) {
    scheme.rounding = {static_cast<tdq::Rule>(random_bits() % 5), random_bits() % 2 == 0,
                       random_bits() % 2 == 0};
  }
  return scheme;
}

void check_scheme(const tdq::View& x, const std::vector<float>& values, float absmax, bool at_end) {
  tdq::Scheme scheme = random_scheme();
  const Index count = x.shape[0];
  const bool is_derived = random_bits() % 2 == 0;
  if (!is_derived && random_bits() % 2 == 0) scheme.axis = 0;
  const Index scale_count = scheme.axis ? count : 1;
  const Guarded scale_memory(4 * scale_count, at_end);
  auto* const scales = reinterpret_cast<float*>(scale_memory.data());
  std::vector<std::int32_t> zero_points(scale_count);
  for (Index i = 0; i < scale_count; ++i) {
    scales[i] = random_bits() % 2 == 0 ? 0.25F : 0.1F;
    zero_points[i] = static_cast<std::int32_t>(random_bits() % 7);
  }
  const tdq::Scales given = {scales, zero_points.data(), scale_count};
  const Guarded out(scheme.packed ? (count + 1) / 2 : count * scheme.bits / 8, at_end);
  const tdq::Layout dense;
  if (is_derived) {
    CHECK_OK(
        tdq::quantize(x, scheme, dense, out.buffer(), tdq::ScalesOut{scales, zero_points.data()}));
    const auto levels = static_cast<float>((1 << (scheme.bits - 1)) - 1);
    CHECK(scales[0] ==
          (absmax == 0 ? 1 : std::max(absmax / levels, std::numeric_limits<float>::min())));
  } else {
    CHECK_OK(tdq::quantize(x, scheme, dense, out.buffer(), given));
  }
  const Guarded back(4 * count, at_end);
  const tdq::Stored stored(out.contents(), dense, x.shape, scheme.dtype(), scheme.packed);
  CHECK_OK(tdq::dequantize(stored, scheme, given, back.buffer()));
  double max_error = 0;
  for (Index i = 0; i < count; ++i) {
    const Index entry = scheme.axis ? i : 0;
    const int expected = reference::quantize(values[i], scheme, scales[entry], zero_points[entry]);
    CHECK(reference::integer_at(out.data(), scheme, i) == expected);
    const float real = static_cast<float>(expected - zero_points[entry]) * scales[entry];
    CHECK(read_at<float>(back.data(), i) == real);
    max_error = std::max(max_error, std::fabs(static_cast<double>(real) - values[i]));
  }
  tdq::Error error;
  CHECK_OK(tdq::measure_error(x, stored, scheme, given, {}, error));
  CHECK(error.max_error == max_error);
}

void check_length(DType dtype, Index count, bool at_end) {
  context = std::string(tdq::name_of(dtype)) + " x " + std::to_string(count);
  const Index size = tdq::size_of(dtype);
  const Index misalignment = at_end ? 0 : count % 4;
  const Guarded memory(count * size + misalignment, at_end);
  std::uint8_t* const data = memory.data() + misalignment;
  fill_randomly(data, dtype, count);
  std::vector<float> values;
  tdq::Range expected;
  for (Index i = 0; i < count; ++i) {
    values.push_back(reference::value_at(data, dtype, i));
    expected.min = std::min(expected.min, values.back());
    expected.max = std::max(expected.max, values.back());
  }

  const Index cut = count / 3;
  tdq::Range range;
  tdq::Range rest;
  CHECK_OK(range.update({data, dtype, {cut}}));
  CHECK_OK(rest.update({data + cut * size, dtype, {count - cut}}));
  range.merge(rest);
  CHECK(range.min == expected.min && range.max == expected.max);

  const tdq::View x(data, dtype, {count});
  const Guarded peak(4, at_end);
  CHECK_OK(tdq::absmax(x, std::nullopt, peak.buffer()));
  const float absmax = std::max({0.0F, -expected.min, expected.max});
  CHECK(read_at<float>(peak.data(), 0) == absmax && range.absmax() == absmax);
  for (int round = 0; round < (count < 1000 ? 12 : 3); ++round)
    check_scheme(x, values, absmax, at_end);
}

void check_transposed(DType dtype, int bits, Index rows, Index cols, bool at_end) {
  context = std::string(tdq::name_of(dtype)) + " in rows of " + std::to_string(cols);
  const Index count = rows * cols;
  const Guarded memory(count * tdq::size_of(dtype), at_end);
  fill_randomly(memory.data(), dtype, count);
  tdq::Scheme scheme;
  scheme.bits = bits;
  const tdq::Layout layout("MN", "NM");
  const float scale = 0.1F;
  const tdq::Scales given = {&scale, nullptr, 1};
  const tdq::View x(memory.data(), dtype, {rows, cols});
  const Guarded out(count * bits / 8, at_end);
  CHECK_OK(tdq::quantize(x, scheme, layout, out.buffer(), given));
  const Guarded back(4 * count, at_end);
  const tdq::Stored stored(out.contents(), layout, x.shape, scheme.dtype());
  CHECK_OK(tdq::dequantize(stored, scheme, given, back.buffer()));
  for (Index i = 0; i < count; ++i) {
    const float value = reference::value_at(memory.data(), dtype, i);
    const int expected = reference::quantize(value, scheme, scale, 0);
    CHECK(reference::integer_at(out.data(), scheme, i % cols * rows + i / cols) == expected);
    const float real = static_cast<float>(expected) * scale;
    CHECK(read_at<float>(back.data(), i) == real);
  }
}

void check_refusals() {
  const float x[2] = {1, 2};
  std::int8_t out[2];
  float scale = 0;
  const auto message = [&](const tdq::View& view, std::size_t bytes) {
    return std::string(tdq::quantize(view, {}, {}, {out, bytes}, tdq::ScalesOut{&scale}).message());
  };
  CHECK(message({x, {2}}, 2).empty() && out[1] == 127);
  CHECK(message({x, {2}}, 1) == "out holds 1 bytes, but int8 (2,) needs 2");
  CHECK(message({x, {-2}}, 2).find("negative") != std::string::npos);
  CHECK(message({x, {Index{1} << 40, Index{1} << 40}}, 2).find("2^56") != std::string::npos);
  CHECK(message({nullptr, DType::float32, {2}}, 2).find("null") != std::string::npos);
}

}  // namespace

int main() {
  CHECK_OK(tdq::set_num_threads(3));
  on_every_isa([](bool at_end) {
    for (const DType dtype : {DType::float32, DType::float16, DType::bfloat16, DType::float64}) {
      for (Index count = 0; count <= 131; ++count) check_length(dtype, count, at_end);
      for (const Index count : {4095, 4096, 4097, 32769, 65537, 300007})
        check_length(dtype, count, at_end);
      check_transposed(dtype, 8, 65, 1025, at_end);
      check_transposed(dtype, 16, 9, 4097, at_end);
    }
  });
  check_refusals();
}
