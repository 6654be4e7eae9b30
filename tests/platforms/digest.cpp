#include "digest.hpp"

#include <cstddef>
#include <cstring>
#include <new>

namespace {

using tdq::DType;
using tdq::Index;

constexpr Index kMostElements = 270000;  // enough to be shared among threads

std::uint8_t source[8 * kMostElements];
alignas(tdq::Histogram) std::uint8_t stored[4 * kMostElements];
float floats[kMostElements];
float scales[kMostElements];
std::int32_t zero_points[kMostElements];
std::int32_t multipliers[1000];
std::int32_t shifts[1000];

// FNV-1a.
struct Hash {
  std::uint64_t value = 0xCBF29CE484222325;

  void add(const void* data, Index bytes) {
    for (Index i = 0; i < bytes; ++i)
      value = (value ^ static_cast<const std::uint8_t*>(data)[i]) * 0x100000001B3;
  }
};

struct Tensor {
  tdq::Shape shape;
  tdq::Layout layout;
  Index group_size = 0;  // along the last axis; 0 leaves it to chance
};

constexpr int kLarge = 7;

// Made one at a time, so that the stack is mostly the library's.
[[gnu::noinline]] Tensor tensor(int kind) {
  switch (kind) {
    case 0: return {{131}, {}};
    case 1: return {{1, 9, 11, 3}, tdq::Layout("NHWC").align('C', 8)};
    case 2: return {{2, 21, 5, 13}, tdq::Layout("NCHW", "NCHW16c")};
    case 3: {
      Tensor filled = {{35, 70}, tdq::Layout("MN", "NM").align('M', 4)};
      filled.layout.fill = 3;
      return filled;
    }
    case 4:  // the deepest walk that there is
      return {{2, 2, 2, 2, 2, 2, 2, 2, 1, 1, 1, 1, 1, 1, 1, 3},
              tdq::Layout("ABCDEFGHIJKLMNOP", "PONMLKJIHGFEDCBA2a2b2p")};
    case 5: return {{19, 101, 3}, {}};
    case 6: return {{9, 130}, tdq::Layout("NK", "NK4n4k"), 8};
    default: return {{270, 1000}, {}};
  }
}

class Digest {
 public:
  tdq::Status run() {
    constexpr int kArithmeticRounds = 40 * kLarge;
    constexpr int kIntegerRounds = 12 * kLarge;
    for (int round = 0; round < kArithmeticRounds + 3; ++round)
      TDQ_TRY(run_arithmetic(tensor(round < kArithmeticRounds ? round % kLarge : kLarge)));
    for (int round = 0; round <= kIntegerRounds; ++round)
      TDQ_TRY(run_integers(tensor(round < kIntegerRounds ? round % kLarge : kLarge).shape));
    for (int kind = 0; kind < kLarge; ++kind) {
      for (const DType dtype : {DType::int8, DType::float16, DType::float32, DType::int64})
        TDQ_TRY(run_packing(tensor(kind), dtype));
    }
    TDQ_TRY(run_fills());
    run_refusals();
    for (const Index width : {2, 30, 98, 640}) TDQ_TRY(run_images(width));
    return {};
  }

  Hash quantize, dequantize, requantize, range, histograms, metrics, sums, layouts, images,
      messages;

 private:
  std::uint64_t next() {
    state_ = state_ * 6364136223846793005 + 1442695040888963407;
    return state_ ^ state_ >> 32;
  }
  int below(int limit) { return static_cast<int>((next() >> 33) % static_cast<unsigned>(limit)); }

  // Floats of any sign around one magnitude: subnormal, near 1 (often ties), or up to NaN.
  void fill_floats(DType dtype, Index count) {
    constexpr int kFractionBits[] = {23, 10, 7, 52};
    const int fraction_bits = kFractionBits[static_cast<int>(dtype)];
    const int size = tdq::size_of(dtype);
    const int bias = (1 << (8 * size - 2 - fraction_bits)) - 1;
    const int lowest[] = {size == 8 ? bias - 131 : 0, bias, bias, 2 * bias - 2};
    const int exponent = lowest[below(4)];
    const int dropped = below(2) == 0 ? fraction_bits - 4 : 0;
    for (Index i = 0; i < count; ++i) {
      std::uint64_t bits = next() >> (64 - fraction_bits) >> dropped << dropped;
      bits |= static_cast<std::uint64_t>(exponent + below(4)) << fraction_bits;
      bits |= static_cast<std::uint64_t>(below(2)) << (8 * size - 1);
      std::memcpy(source + i * size, &bits, static_cast<std::size_t>(size));
    }
  }

  void fill_bytes(Index count) {
    for (Index i = 0; i < count; ++i) source[i] = static_cast<std::uint8_t>(below(256));
  }

  tdq::Scheme draw_scheme(int rank) {
    tdq::Scheme scheme;
    constexpr int kBits[] = {4, 5, 8, 8, 16};
    scheme.bits = kBits[below(5)];
    scheme.packed = scheme.bits == 4;
    if (below(3) != 0) scheme.axis = below(rank);
    if (scheme.axis && below(3) == 0) scheme.group_size = 2 + below(32);
    scheme.is_signed = below(3) != 0;
    scheme.symmetric = below(3) != 0;
    scheme.power_of_two = below(3) == 0;
    scheme.rounding = {static_cast<tdq::Rule>(below(5)), below(2) == 0, below(2) == 0};
    scheme.nonfinite = tdq::NonFinite::saturate;
    return scheme;
  }

  tdq::Status run_arithmetic(const Tensor& tensor) {
    const auto& [shape, layout, group_size] = tensor;
    const tdq::View x(source, static_cast<DType>(below(4)), shape);
    fill_floats(x.dtype, shape.count());
    tdq::Scheme scheme = draw_scheme(shape.rank());
    if (group_size > 0) {
      scheme.axis = -1;
      scheme.group_size = group_size;
    }
    tdq::Extent extent;
    tdq::Shape kept;
    TDQ_TRY(tdq::measure(layout, shape, scheme, extent));
    TDQ_TRY(scheme.scale_shape(shape, kept));
    const auto bytes = static_cast<std::size_t>(extent.bytes);
    TDQ_TRY(tdq::quantize(x, scheme, layout, {stored, bytes},
                          tdq::ScalesOut{scales, zero_points, kept.count()}));
    quantize.add(stored, extent.bytes);
    quantize.add(scales, 4 * kept.count());
    quantize.add(zero_points, 4 * kept.count());
    const tdq::Scales given = {scales, zero_points, kept.count()};
    TDQ_TRY(tdq::quantize(x, scheme, layout, {stored, bytes}, given));
    quantize.add(stored, extent.bytes);

    const tdq::Stored integers({stored, bytes}, layout, shape, scheme.dtype(), scheme.packed);
    TDQ_TRY(tdq::dequantize(integers, scheme, given,
                            {floats, static_cast<std::size_t>(4 * shape.count())}));
    dequantize.add(floats, 4 * shape.count());
    tdq::Error error;
    TDQ_TRY(tdq::measure_error(x, integers, scheme, given, {0, 0.0625}, error));
    constexpr Index kBeforeSums = offsetof(tdq::Error, error_sum);
    metrics.add(&error, kBeforeSums);
    sums.add(&error.error_sum, Index{sizeof error} - kBeforeSums);

    tdq::Range found;
    TDQ_TRY(found.update(x, scheme.nonfinite));
    found.merge({});
    range.add(&found, sizeof found);
    const float peak = found.absmax();
    range.add(&peak, sizeof peak);
    add_message(tdq::absmax(x, 0, {floats, static_cast<std::size_t>(4 * shape[0])}));
    return run_histogram(x);
  }

  tdq::Status run_histogram(const tdq::View& x) {
    using tdq::Histogram;
    Histogram& found = *new (stored) Histogram;  // the stack is being measured
    TDQ_TRY(found.update(x));
    for (const Histogram::Sign sign : {Histogram::kPositive, Histogram::kNegative}) {
      for (int bin = 0; bin < Histogram::kBins; ++bin) {
        const Index count = found.count(sign, bin);
        if (count == 0) continue;
        const float edge = found.edge(sign, bin);
        histograms.add(&count, sizeof count);
        histograms.add(&edge, sizeof edge);
      }
    }
    return {};
  }

  tdq::Status run_integers(const tdq::Shape& shape) {
    const tdq::View accumulators(source, below(2) == 0 ? DType::int32 : DType::int64, shape);
    const auto size = static_cast<std::size_t>(tdq::size_of(accumulators.dtype));
    for (Index i = 0; i < shape.count(); ++i) {
      const auto bits = static_cast<std::int64_t>(next());
      const std::int64_t value = bits >> (63 - below(8 * static_cast<int>(size)));
      std::memcpy(source + static_cast<std::size_t>(i) * size, &value, size);
    }
    tdq::Requantization how = {static_cast<tdq::Arithmetic>(below(3)), multipliers, shifts};
    how.axis = below(shape.rank());
    how.count = shape[*how.axis];
    how.zero_point = below(9) - 4;
    for (Index i = 0; i < how.count; ++i) {
      std::uint64_t bits = next() >> 12;
      bits |= static_cast<std::uint64_t>(1023 + 3 - below(40)) << 52;
      double factor = 0;
      std::memcpy(&factor, &bits, sizeof factor);
      TDQ_TRY(tdq::split_factor(factor, multipliers[i], shifts[i]));
    }
    const auto dtype = static_cast<DType>(static_cast<int>(DType::int8) + below(5));
    const Index bytes = shape.count() * tdq::size_of(dtype);
    TDQ_TRY(tdq::requantize(accumulators, how, dtype, {stored, static_cast<std::size_t>(bytes)}));
    requantize.add(multipliers, 4 * how.count);
    requantize.add(stored, bytes);
    return {};
  }

  tdq::Status run_packing(const Tensor& tensor, DType dtype) {
    const Index dense_bytes = tensor.shape.count() * tdq::size_of(dtype);
    fill_bytes(dense_bytes);
    tdq::Extent extent;
    TDQ_TRY(tdq::measure(tensor.layout, tensor.shape, dtype, extent));
    const auto bytes = static_cast<std::size_t>(extent.bytes);
    TDQ_TRY(tdq::pack({source, dtype, tensor.shape}, tensor.layout, {stored, bytes}));
    TDQ_TRY(tdq::unpack({stored, bytes}, tensor.layout, tensor.shape, dtype,
                        {floats, static_cast<std::size_t>(dense_bytes)}));
    layouts.add(stored, extent.bytes);
    layouts.add(floats, dense_bytes);
    return {};
  }

  // The smallest subnormal of float16, and of float32.
  tdq::Status run_fills() {
    for (const std::size_t size : {2U, 4U}) {
      tdq::Layout layout = tdq::Layout("C").align('C', 2);
      const std::uint64_t bits = std::uint64_t{size == 2 ? 1023U - 24 : 1023U - 149} << 52;
      std::memcpy(&layout.fill, &bits, sizeof bits);
      const tdq::View one(source, size == 2 ? DType::float16 : DType::float32, {1});
      TDQ_TRY(tdq::pack(one, layout, {stored, 2 * size}));
      layouts.add(stored, 2 * tdq::size_of(one.dtype));
    }
    return {};
  }

  void run_refusals() {
    const tdq::View x(floats, {2, 3});
    const float negative = -0.125F;
    add_message(tdq::quantize(x, {}, {}, {stored, 6}, tdq::Scales{&negative}));
    add_message(tdq::pack(x, tdq::Layout("MN").align('N', Index{1} << 40), {stored, 6}));
    add_message(tdq::pack(x, tdq::Layout("MN").align('C', 8), {stored, 6}));
  }

  tdq::Status run_images(Index width) {
    const tdq::Nv12Format format = {width, width < 640 ? 6 : 480, width + 6, 0, below(2) == 0};
    const auto frame_bytes = static_cast<std::size_t>(format.frame_bytes());
    const Index image_bytes = 3 * width * format.height;
    fill_bytes(format.frame_bytes());
    for (const bool planar : {true, false}) {
      TDQ_TRY(tdq::nv12_to_yuv444({source, frame_bytes}, format, {planar, planar},
                                  {stored, static_cast<std::size_t>(image_bytes)}));
      images.add(stored, image_bytes);
    }
    TDQ_TRY(
        tdq::yuv444_to_nv12({stored, {format.height, width, 3}}, format, {floats, frame_bytes}));
    images.add(floats, format.frame_bytes());
    fill_bytes(image_bytes);
    TDQ_TRY(tdq::bgr_to_full_range_nv12({source, {format.height, width, 3}}, format,
                                        {floats, frame_bytes}));
    images.add(floats, format.frame_bytes());
    return {};
  }

  void add_message(const tdq::Status& status) {
    messages.add(status.message(), static_cast<Index>(std::strlen(status.message())));
  }

  std::uint64_t state_ = 1;
};

}  // namespace

tdq::Status print_digest(tdq::Callback<const char*> print) {
  Digest digest;
  TDQ_TRY(digest.run());
  const auto print_line = [&](const char* name, Hash hash) {
    char digits[] = "0123456789abcdef ";
    for (int i = 0; i < 16; ++i) digits[i] = "0123456789abcdef"[hash.value >> (60 - 4 * i) & 15];
    for (const char* part : {static_cast<const char*>(digits), name, "\n"}) print(part);
  };
  print_line("quantize", digest.quantize);
  print_line("dequantize", digest.dequantize);
  print_line("requantize", digest.requantize);
  print_line("range", digest.range);
  print_line("histograms", digest.histograms);
  print_line("metrics", digest.metrics);
  print_line("sums", digest.sums);
  print_line("layouts", digest.layouts);
  print_line("images", digest.images);
  print_line("messages", digest.messages);
  return {};
}
