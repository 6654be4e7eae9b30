// Histograms against a search of each value among edges that are worked out here.
#include <memory>
#include <random>

#include "reference.hpp"

namespace {

using tdq::DType;
using tdq::Histogram;
using tdq::Index;

constexpr Histogram::Sign kSigns[] = {Histogram::kPositive, Histogram::kNegative};

std::mt19937_64 random_bits(6);

Index below(Index limit) { return static_cast<Index>(random_bits() % limit); }

// Every bfloat16 from zero to infinity: a bin starts at each.
const std::vector<float> kEdges = [] {
  std::vector<float> edges;
  for (std::uint16_t bits = 0; bits <= 0x7F80; ++bits)
    edges.push_back(reference::from_half(bits, 7));
  return edges;
}();

Index edge_below(float magnitude) {
  return std::upper_bound(kEdges.begin(), kEdges.end(), magnitude) - kEdges.begin() - 1;
}

void check_counts(const Histogram& found, const std::vector<float>& finite) {
  for (const Histogram::Sign sign : kSigns) {
    std::vector<Index> places;
    Index first = 0;
    for (const float value : finite) {
      if (std::signbit(value) != (sign == Histogram::kNegative)) continue;
      places.push_back(edge_below(std::fabs(value)));
      first = std::max(first, places.back() + 1 - Histogram::kBins);
    }
    std::vector<Index> counts(Histogram::kBins);
    for (const Index place : places) ++counts[std::max<Index>(place - first, 0)];
    for (int bin = 0; bin < Histogram::kBins; ++bin) {
      CHECK(found.count(sign, bin) == counts[bin]);
      CHECK(found.edge(sign, bin + 1) == kEdges[first + bin + 1]);
    }
    CHECK(found.edge(sign, 0) == 0);
  }
}

// Chunks of different magnitudes, so that the bins have to move.
class Stream {
 public:
  void add(DType dtype, Index rows, Index cols, bool at_end) {
    const Index size = tdq::size_of(dtype);
    const Guarded source(rows * cols * size, at_end);
    const int top = static_cast<int>(below(3) == 0 ? below(268) - 140 : below(9));
    const bool is_rectified = below(3) == 0;
    for (Index i = 0; i < rows * cols; ++i) {
      auto value = static_cast<double>(below(1 << 30) - (1 << 29));
      value = std::ldexp(is_rectified ? std::max(value, 0.0) : value,
                         top - 29 - static_cast<int>(below(25)));
      put(value, dtype, source.data() + i * size);
      finite_.push_back(reference::value_at(source.data(), dtype, i));
    }
    tdq::View view(source.data(), dtype, {rows, cols});
    if (below(3) == 0) view.strides = {size, rows * size};
    CHECK_OK(updated_->update(view));
    const auto part = std::make_unique<Histogram>();
    CHECK_OK(part->update(view));
    if (below(2) == 0) {
      merged_->merge(*part);
    } else {
      part->merge(*merged_);
      *merged_ = *part;
    }
  }

  void check() const {
    check_counts(*updated_, finite_);
    check_counts(*merged_, finite_);
  }

 private:
  // The 16-bit dtypes take a float's top bits, short of their extremes.
  static void put(double value, DType dtype, std::uint8_t* to) {
    const auto single = static_cast<float>(value);
    std::uint16_t halves[2];
    std::memcpy(halves, &single, sizeof single);
    if ((halves[1] & 0x7FFF) >= 0x7BFF) halves[1] &= 0xBFFF;
    if (dtype == DType::float64) {
      std::memcpy(to, &value, sizeof value);
    } else if (dtype == DType::float32) {
      std::memcpy(to, &single, sizeof single);
    } else {
      std::memcpy(to, &halves[1], 2);
    }
  }

  std::vector<float> finite_;
  std::unique_ptr<Histogram> updated_ = std::make_unique<Histogram>();
  std::unique_ptr<Histogram> merged_ = std::make_unique<Histogram>();
};

void check_what_is_not_finite() {
  constexpr float kLargest = std::numeric_limits<float>::max();
  const float finite[] = {-0.0F, 0.0F, std::nextafter(kLargest, 0.0F), -1e-45F};
  const float others[] = {NAN, -NAN, INFINITY, -INFINITY, kLargest, -kLargest, -kLargest};
  const auto found = std::make_unique<Histogram>();
  CHECK_OK(found->update({others, {7}}));
  check_counts(*found, {});
  CHECK_OK(found->update({finite, {4}}));
  check_counts(*found, {finite, finite + 4});
  const tdq::Range& range = found->range();
  CHECK(range.nans == 2 && range.positive_infinities == 2 && range.negative_infinities == 3);
  CHECK(says(found->update({finite, DType::int32, {4}}), "must be float32"));
}

}  // namespace

int main() {
  on_every_isa([](bool at_end) {
    check_what_is_not_finite();
    for (Index cols = 0; cols <= 70; ++cols) {
      Stream stream;
      for (int chunk = 0; chunk < 3; ++chunk) {
        const auto dtype = static_cast<DType>(below(4));
        stream.add(dtype, 1 + below(9), cols, at_end);
      }
      stream.check();
    }
    Stream shared_among_threads;
    shared_among_threads.add(at_end ? DType::float32 : DType::bfloat16, 9, 30011, at_end);
    shared_among_threads.check();
  });
}
