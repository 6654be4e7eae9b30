// Descriptions and sizes at random, many of them wrong or near a limit. Each is refused, or is
// sound. The sanitizers see what overflows on the way.
#include <algorithm>
#include <cmath>
#include <random>

#include "support.hpp"

namespace {

using tdq::DType;
using tdq::Index;

constexpr Index kSmall = 1 << 14;  // bytes that are worth really writing

std::mt19937_64 random_bits(4);
int packed_count = 0;
int too_large_count = 0;

Index below(Index limit) { return static_cast<Index>(random_bits() % limit); }
bool one_in(Index count) { return below(count) == 0; }

// From 1 to `usual`, or now and then near a power of two or an end of the type.
Index number(Index usual) {
  if (!one_in(10)) return 1 + below(usual);
  constexpr Index kEdges[] = {0, 0, -1, INT64_MIN, INT64_MAX, INT32_MAX, tdq::kMaxBytes};
  if (one_in(3)) return kEdges[below(std::size(kEdges))];
  const Index power = Index{1} << below(63);
  return power + below(3) - 1;
}

struct Case {
  tdq::Layout layout;
  tdq::Shape shape;
  DType dtype = static_cast<DType>(below(15));
  // What blocks and alignment make of the shape, in floating point, which does not overflow.
  double bytes = tdq::size_of(dtype);
  bool is_size_known = true;

  Case() {
    const Index rank = one_in(20) ? 14 + below(5) : below(5);
    std::string names;
    std::string order;
    std::vector<Index> multiples;
    for (Index axis = 0; axis < rank; ++axis) {
      names += static_cast<char>('A' + axis);
      shape.push_back(rank > 5 ? 1 + below(5) / 4 : number(9));
    }
    order = names;
    for (Index i = 1; i < rank; ++i) std::swap(order[i], order[below(i + 1)]);
    const bool has_strides = one_in(5);
    for (int axis = 0; axis < std::min<Index>(rank, tdq::kMaxRank); ++axis) {
      const bool is_plain = has_strides && !one_in(20);
      const Index block = !is_plain && one_in(rank + 1) ? number(8) : 0;
      if (block != 0) order += std::to_string(block) + static_cast<char>('a' + axis);
      multiples.push_back(!is_plain && one_in(rank + 1) ? number(8) : 1);
      bytes *= rounded_up(rounded_up(static_cast<double>(shape[axis]), multiples.back()), block);
    }
    if (one_in(8)) damage(one_in(4) ? names : order);
    context = names + " as " + order;
    layout = tdq::Layout(names.c_str(), order.c_str());
    for (std::size_t axis = 0; axis < multiples.size(); ++axis)
      layout.align(static_cast<char>('A' + axis), multiples[axis]);
    for (Index axis = 0; has_strides && axis < rank; ++axis)
      layout.strides.push_back(one_in(8) ? number(99) : Index{16} << 3 * below(4));
    for (Index step = one_in(6) ? 1 + below(2) : 0; step > 0; --step)
      layout.row_bytes.push_back(one_in(3) ? number(64) : 64 / step);
    if (one_in(8)) layout.size = number(kSmall);
    if (one_in(8)) layout.size_multiple = number(100);
    is_size_known &= !has_strides && layout.row_bytes.rank() == 0 && layout.size == 0 &&
                     layout.size_multiple == 1;
  }

  static double rounded_up(double value, Index multiple) {
    const double step = std::max(static_cast<double>(multiple), 1.0);
    return std::ceil(value / step) * step;
  }

  void damage(std::string& text) {
    const char letter = one_in(2) ? "09aAzZ -"[below(8)] : static_cast<char>(1 + below(255));
    const Index at = below(static_cast<Index>(text.size()) + 1);
    const Index removed = below(2);
    text.replace(at, removed, one_in(5) ? 25 : below(2), letter);
    is_size_known = false;
  }
};

// Each element has a place of its own, and all else is padding.
void check_packing(const Case& drawn, Index bytes) {
  const tdq::Shape& shape = drawn.shape;
  const Index size = tdq::size_of(drawn.dtype);
  const Guarded source(shape.count() * size, one_in(2));
  std::generate_n(source.data(), source.buffer().bytes,
                  [] { return static_cast<std::uint8_t>(1 + below(255)); });
  std::vector<std::uint8_t> expected(bytes);
  for (Index i = 0; i < shape.count(); ++i) {
    tdq::Shape index = shape;
    Index rest = i;
    for (int axis = shape.rank() - 1; axis >= 0; rest /= shape[axis--])
      index[axis] = rest % shape[axis];
    Index offset = -1;
    CHECK_OK(tdq::offset_of(drawn.layout, shape, drawn.dtype, index, offset));
    CHECK(offset >= 0 && offset + size <= bytes && expected[offset] == 0);
    std::memcpy(&expected[offset], source.data() + i * size, size);
  }
  const Guarded packed(bytes, one_in(2));
  CHECK_OK(tdq::pack({source.data(), drawn.dtype, shape}, drawn.layout, packed.buffer()));
  CHECK(std::equal(expected.begin(), expected.end(), packed.data()));
  const Guarded back(source.buffer().bytes, one_in(2));
  CHECK_OK(tdq::unpack(packed.contents(), drawn.layout, shape, drawn.dtype, back.buffer()));
  CHECK(std::memcmp(back.data(), source.data(), source.buffer().bytes) == 0);
  ++packed_count;
}

void check_layout(const Case& drawn) {
  tdq::Extent extent;
  const tdq::Status status = tdq::measure(drawn.layout, drawn.shape, drawn.dtype, extent);
  too_large_count += says(status, "more than 2^56 bytes") ? 1 : 0;
  if (status.ok()) {
    CHECK(extent.bytes >= drawn.shape.count() * tdq::size_of(drawn.dtype));
    CHECK(extent.bytes <= tdq::kMaxBytes);
    CHECK(!drawn.is_size_known ||
          std::fabs(static_cast<double>(extent.bytes) - drawn.bytes) <= drawn.bytes * 1e-12);
    if (extent.bytes <= kSmall) return check_packing(drawn, extent.bytes);
  }
  // The size that a 32-bit size_t would wrap to must not pass either.
  const Guarded one(1, true);
  const auto wrapped = static_cast<std::uint32_t>(extent.bytes);
  const tdq::Buffer out = {one.data(), wrapped != extent.bytes ? wrapped : 1};
  CHECK(!tdq::pack({&extent, drawn.dtype, drawn.shape}, drawn.layout, out).ok());
  CHECK(!tdq::Stored({out.data, out.bytes}, drawn.layout, drawn.shape, drawn.dtype).check().ok());
}

// Ones, by strides of zero, come back as ones through any scheme that is accepted.
void check_scheme(const Case& drawn) {
  tdq::Scheme scheme;
  scheme.packed = one_in(3);
  scheme.bits = scheme.packed ? 4 : static_cast<int>(number(17));
  scheme.power_of_two = true;
  if (!one_in(3)) scheme.axis = static_cast<int>(one_in(2) ? number(3) : -below(3));
  if (one_in(2)) scheme.group_size = number(5);
  tdq::Extent extent;
  tdq::Shape kept;
  if (!tdq::measure(drawn.layout, drawn.shape, scheme, extent).ok() || extent.bytes > kSmall ||
      !scheme.scale_shape(drawn.shape, kept).ok() || kept.count() > kSmall)
    return;
  const float one = 1;
  tdq::View ones(&one, DType::float32, drawn.shape, {});
  while (ones.strides.rank() < ones.shape.rank()) ones.strides.push_back(0);
  const Guarded out(extent.bytes, one_in(2));
  std::vector<float> scales(kept.count());
  CHECK_OK(tdq::quantize(ones, scheme, drawn.layout, out.buffer(),
                         tdq::ScalesOut{scales.data(), nullptr, kept.count()}));
  tdq::Error error;
  CHECK_OK(tdq::measure_error(
      ones, {out.contents(), drawn.layout, drawn.shape, scheme.dtype(), scheme.packed}, scheme,
      {scales.data(), nullptr, kept.count()}, {}, error));
  CHECK(error.count == drawn.shape.count() && error.mismatches == 0);
}

void check_strides(const Case& drawn) {
  tdq::View view(&drawn, drawn.dtype, drawn.shape, {});
  while (view.strides.rank() < view.shape.rank()) view.strides.push_back(number(99));
  if (!tdq::Stored(view).check().ok() || view.shape.count() == 0) return;
  for (int axis = 0; axis < view.shape.rank(); ++axis) {
    const auto steps = static_cast<double>(view.shape[axis] - 1);
    CHECK(std::fabs(static_cast<double>(view.strides[axis])) * steps <= 0x1p56);
  }
}

void check_frame() {
  const tdq::Nv12Format format = {number(40), number(8), one_in(2) ? number(60) : 0,
                                  one_in(2) ? number(12) : 0};
  const Guarded frame(below(400), true);
  const bool fits = format.check(frame.contents()).ok();
  const Guarded image(fits ? 3 * format.width * format.height : 0, true);
  CHECK(tdq::nv12_to_yuv444(frame.contents(), format, {}, image.buffer()).ok() == fits);
  CHECK(std::count(image.data(), image.data() + image.buffer().bytes, 0xA5) ==
        static_cast<Index>(image.buffer().bytes));
}

}  // namespace

// An argument gives more rounds than the default.
int main(int count, char** arguments) {
  const long rounds = count > 1 ? std::strtol(arguments[1], nullptr, 10) : 3000;
  on_every_isa([&](bool /*at_end*/) {
    for (long round = 0; round < rounds; ++round) {
      const Case drawn;
      check_layout(drawn);
      check_scheme(drawn);
      check_strides(drawn);
      check_frame();
    }
  });
  CHECK(packed_count > rounds / 2 && too_large_count > rounds / 100);
}
