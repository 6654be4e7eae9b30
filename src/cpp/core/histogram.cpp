#include "tdq/histogram.hpp"

#include <algorithm>
#include <cstring>

#include "core/nonfinite.hpp"
#include "core/spin_lock.hpp"
#include "core/staging.hpp"

namespace tdq {

using namespace detail;

Status Histogram::update(const View& chunk, Executor& executor) {
  static_assert(kCounters == 2 * kBins + kSpareBins);
  Range found;
  TDQ_TRY(found.update(chunk, NonFinite::saturate, executor));
  extend(found);
  Mapping source;
  map_strides(chunk, source);
  const Binning binning = {{first_key(kPositive), first_key(kNegative)},
                           kBins,
                           infinite_from(chunk.dtype, NonFinite::saturate)};
  SpinLock lock;
  Walk plan = {chunk.shape, {&source, nullptr, nullptr}};
  plan.direct[kSource] = FloatReader::direct_stride(chunk);
  plan.direction = Direction::backwards;
  walk(plan, executor, [&](Tiles& tiles) {
    TileBuffer<8> gathered;
    FloatReader reader(chunk, gathered.bytes);
    const auto count_into = [&](Index* counts) {
      while (const Tile* tile = tiles.next()) {
        const Turned turned(*tile, kSource);
        kernels().count_bins(reader.read(turned), turned.area(), binning, counts);
      }
    };
    if constexpr (kSmallStack) {
      lock.with([&] { count_into(counts_); });
    } else {
      Index own[kCounters] = {};
      count_into(own);
      lock.with([&] {
        for (int i = 0; i < 2 * kBins; ++i) counts_[i] += own[i];
      });
    }
  });
  return {};
}

void Histogram::merge(const Histogram& other) {
  extend(other.range_);
  for (const Sign sign : {kPositive, kNegative}) {
    const std::int32_t behind = first_key(sign) - other.first_key(sign);
    for (int bin = 0; bin < kBins; ++bin) {
      counts_[sign * kBins + std::max<std::int32_t>(bin - behind, 0)] += other.count(sign, bin);
    }
  }
}

float Histogram::edge(Sign sign, int bin) const {
  const std::int32_t bits = bin == 0 ? 0 : (first_key(sign) + bin) << kBinShift;
  float magnitude = 0;
  std::memcpy(&magnitude, &bits, sizeof bits);
  return magnitude;
}

std::int32_t Histogram::first_key(Sign sign) const {
  const float extreme = sign == kPositive ? range_.max : -range_.min;
  std::int32_t bits = 0;
  std::memcpy(&bits, &extreme, sizeof bits);
  return std::max<std::int32_t>((bits >> kBinShift) - kBins + 1, 0);
}

void Histogram::extend(const Range& more) {
  const std::int32_t before[] = {first_key(kPositive), first_key(kNegative)};
  range_.merge(more);
  for (const Sign sign : {kPositive, kNegative}) {
    const std::int32_t rise = first_key(sign) - before[sign];
    Index* const counts = counts_ + sign * kBins;
    for (int bin = 1; rise > 0 && bin < kBins; ++bin) {
      counts[std::max<std::int32_t>(bin - rise, 0)] += counts[bin];
      counts[bin] = 0;
    }
  }
}

}  // namespace tdq
