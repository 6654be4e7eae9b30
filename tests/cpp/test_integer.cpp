// Requantizing against the published formulas, one value at a time.
#include <algorithm>
#include <cmath>
#include <random>

#include "support.hpp"

namespace {

using tdq::Arithmetic;
using tdq::DType;
using tdq::Index;

constexpr Arithmetic kArithmetics[] = {Arithmetic::double_round, Arithmetic::single_round,
                                       Arithmetic::float32};
constexpr Index kBeyondInt32 = Index{1} << 40;

std::mt19937_64 random_bits(5);

Index below(Index limit) { return static_cast<Index>(random_bits() % limit); }
Index power(int exponent) { return Index{1} << exponent; }
Index divide_down(Index value, Index by) { return value / by - (value % by < 0 ? 1 : 0); }

Index double_round(Index accumulator, Index multiplier, int shift) {
  Index product = 0;
  if (__builtin_mul_overflow(accumulator * power(std::max(shift, 0)), multiplier, &product) ||
      __builtin_add_overflow(product, power(30), &product))
    return accumulator < 0 ? -kBeyondInt32 : kBeyondInt32;
  const Index high = divide_down(product, power(31));
  return std::llround(std::ldexp(static_cast<double>(high), std::min(shift, 0)));
}

Index rescale(Arithmetic arithmetic, bool is_wide, Index accumulator, Index multiplier, int shift) {
  if (arithmetic == Arithmetic::float32) {
    const auto factor = static_cast<float>(std::ldexp(static_cast<double>(multiplier), shift - 31));
    const float rounded = std::rint(static_cast<float>(accumulator) * factor);
    return static_cast<Index>(std::clamp<double>(rounded, -kBeyondInt32, kBeyondInt32));
  }
  if (is_wide) {
    const Index reduced = std::min<Index>((multiplier + power(15)) / power(16), 0x7FFF);
    accumulator = std::clamp(accumulator, -power(47), power(47) - 1);
    return divide_down(accumulator * reduced + power(14 - shift), power(15 - shift));
  }
  if (arithmetic == Arithmetic::double_round) return double_round(accumulator, multiplier, shift);
  return divide_down(accumulator * multiplier + power(30 - shift), power(31 - shift));
}

// Of any magnitude, and now and then an end of the type.
template <class T>
T draw() {
  using Limits = std::numeric_limits<T>;
  if (below(20) == 0) return below(2) == 0 ? Limits::min() : Limits::max();
  const auto bits = static_cast<T>(random_bits());
  return static_cast<T>(bits >> below(Limits::digits + 1));
}

// Those with few bits set make ties.
std::int32_t draw_multiplier() {
  constexpr std::int32_t kEdges[] = {0, 1, 1 << 30, 3 << 29, 0x7FFF7FFF, 0x7FFF8000, INT32_MAX};
  return below(2) == 0 ? kEdges[below(std::size(kEdges))]
                       : static_cast<std::int32_t>(power(30) + below(power(30)));
}

template <class In, class Out>
void check_tensor(Arithmetic arithmetic, Index rows, Index cols, bool at_end) {
  constexpr Index kSize = sizeof(In);
  const bool is_wide = kSize == 8;
  const Guarded source(rows * cols * kSize, at_end);
  for (Index i = 0; i < rows * cols; ++i) {
    const In value = draw<In>();
    std::memcpy(source.data() + i * kSize, &value, kSize);
  }
  const bool is_transposed = below(3) == 0;
  tdq::View view(source.data(), tdq::dtype_of<In>(), {rows, cols});
  if (is_transposed) view.strides = {kSize, rows * kSize};

  tdq::Requantization how;
  how.arithmetic = arithmetic;
  const Index axis = below(3);
  if (axis < 2) how.axis = static_cast<int>(axis - 2 * below(2));
  how.count = axis < 2 ? view.shape[static_cast<int>(axis)] : 1;
  std::vector<std::int32_t> multipliers(how.count);
  std::vector<std::int32_t> shifts(how.count);
  const Index highest_shift = is_wide && arithmetic != Arithmetic::float32 ? 14 : 30;
  std::generate(multipliers.begin(), multipliers.end(), draw_multiplier);
  for (std::int32_t& shift : shifts)
    shift = static_cast<std::int32_t>(below(2) == 0 ? -below(8) : below(32 + highest_shift) - 31);
  how.multiplier = multipliers.data();
  how.shift = shifts.data();
  how.zero_point = std::int32_t{draw<Out>()};
  if (below(4) == 0) how.lowest = how.zero_point;  // a ReLU
  if (below(4) == 0) how.highest = std::max(how.lowest, 100);

  const Guarded out(rows * cols * sizeof(Out), at_end);
  CHECK_OK(tdq::requantize(view, how, tdq::dtype_of<Out>(), out.buffer()));
  const Index lowest = std::max<Index>(how.lowest, std::numeric_limits<Out>::min());
  const Index highest = std::min<Index>(how.highest, std::numeric_limits<Out>::max());
  for (Index i = 0; i < rows * cols; ++i) {
    const Index index[] = {i / cols, i % cols, 0};
    const Index entry = index[axis];
    const In value = read_at<In>(source.data(), is_transposed ? index[1] * rows + index[0] : i);
    const Index scaled = rescale(arithmetic, is_wide, value, multipliers[entry], shifts[entry]);
    const Index expected = std::clamp(scaled + how.zero_point, lowest, highest);
    const Index found = Index{read_at<Out>(out.data(), i)};
    if (found != expected) {
      context = std::to_string(value) + " by " + std::to_string(multipliers[entry]) + " and " +
                std::to_string(shifts[entry]) + " gave " + std::to_string(found);
    }
    CHECK(found == expected);
  }
}

template <class In>
void check_tensors(Arithmetic arithmetic, bool at_end) {
  for (Index cols = 0; cols <= 70; ++cols) {
    check_tensor<In, std::int8_t>(arithmetic, 1 + below(20), cols, at_end);
    check_tensor<In, std::uint8_t>(arithmetic, 1 + below(3), cols, at_end);
    check_tensor<In, std::int16_t>(arithmetic, 1 + below(20), cols, at_end);
    check_tensor<In, std::uint16_t>(arithmetic, 1 + below(3), cols, at_end);
    check_tensor<In, std::int32_t>(arithmetic, 1 + below(70), cols, at_end);
  }
  // Enough for several threads, with rows that are longer than a tile or very short.
  check_tensor<In, std::int16_t>(arithmetic, at_end ? 60 : 90000, at_end ? 4500 : 3, at_end);
}

std::int32_t one(const char* arithmetic, std::int32_t value, std::int32_t multiplier,
                 std::int32_t shift) {
  tdq::Requantization how = {{}, &multiplier, &shift};
  CHECK_OK(tdq::find_arithmetic(arithmetic, how.arithmetic));
  std::int32_t result = 0;
  CHECK_OK(tdq::requantize({&value, {}}, how, DType::int32, {&result, sizeof result}));
  return result;
}

void check_where_rules_differ() {
  CHECK(one("double_round", 22870, 1820867126, -7) == 152);
  CHECK(one("single_round", 22870, 1820867126, -7) == 151);
  CHECK(one("double_round", 7984, 1583594044, -9) == 12);
  CHECK(one("single_round", 7984, 1583594044, -9) == 11);
  // -1.5 and 2.5: away from zero, up, and to even.
  CHECK(one("double_round", -6, 1 << 30, -1) == -2 && one("double_round", 10, 1 << 30, -1) == 3);
  CHECK(one("single_round", -6, 1 << 30, -1) == -1 && one("single_round", 10, 1 << 30, -1) == 3);
  CHECK(one("float32", -6, 1 << 30, -1) == -2 && one("float32", 10, 1 << 30, -1) == 2);
}

bool splits_into(double factor, Index multiplier, int shift) {
  std::int32_t found[2] = {-1, -1};
  return tdq::split_factor(factor, found[0], found[1]).ok() && found[0] == multiplier &&
         found[1] == shift;
}

void check_factors() {
  for (int round = 0; round < 5000; ++round) {
    const Index multiplier = power(30) + 1 + below(power(30) - 1);
    const int shift = static_cast<int>(below(62)) - 31;
    for (const double excess : {-0.5, 0.0, 0.499}) {
      const double factor = std::ldexp(static_cast<double>(multiplier) + excess, shift - 31);
      CHECK(splits_into(factor, multiplier, shift));
    }
  }
  CHECK(splits_into(1 - 0x1p-32, power(30), 1) && splits_into(0x1p-32, power(30), -31));
  CHECK(splits_into(0x1p-32 - 0x1p-70, power(30), -31));
  for (const double tiny : {0.0, -0.0, 5e-324, 0x1.FFp-33}) CHECK(splits_into(tiny, 0, 0));
  std::int32_t unused = 0;
  for (const double wrong : {-1e-30, 0x1p30 - 0.25, HUGE_VAL, std::nan("")})
    CHECK(says(tdq::split_factor(wrong, unused, unused), "below 2^30"));
}

void check_refusals() {
  std::int64_t values[2] = {};
  std::int8_t out[2];
  const auto run = [&](DType from, std::int32_t multiplier, std::int32_t shift, DType to) {
    return tdq::requantize({values, from, {2}}, {{}, &multiplier, &shift}, to, {out, 2});
  };
  CHECK(says(run(DType::int32, -1, 0, DType::int8), "multiplier -1"));
  CHECK(says(run(DType::int32, 1, -32, DType::int8), "from -31 to 30"));
  CHECK(says(run(DType::int32, 1, 31, DType::int8), "from -31 to 30"));
  CHECK(says(run(DType::int64, 1, 15, DType::int8), "from -31 to 14"));
  CHECK(says(run(DType::float32, 1, 0, DType::int8), "int32 or int64"));
  CHECK(says(run(DType::int32, 1, 0, DType::uint32), "to be uint32"));
  CHECK(says(run(DType::int32, 1, 0, DType::int16), "needs 4"));

  const std::int32_t factor = 1;
  tdq::Requantization how = {{}, &factor, &factor};
  CHECK(says(tdq::requantize({values, {2}}, how, DType::int8, {values, 2}), "overlaps"));
  how.lowest = 128;
  CHECK(says(tdq::requantize({values, {2}}, how, DType::int8, {out, 2}), "holds no int8"));
  how.axis = 0;
  CHECK(says(tdq::requantize({values, {2}}, how, DType::uint8, {out, 2}), "needs (2,)"));
  CHECK(says(tdq::find_arithmetic("tflite", how.arithmetic), "double_round"));
}

}  // namespace

int main() {
  check_factors();
  check_refusals();
  on_every_isa([](bool at_end) {
    check_where_rules_differ();
    for (const Arithmetic arithmetic : kArithmetics) {
      check_tensors<std::int32_t>(arithmetic, at_end);
      check_tensors<std::int64_t>(arithmetic, at_end);
    }
  });
}
