#include "tdq/histogram.hpp"

#include <algorithm>
#include <cstring>

#include "core/nonfinite.hpp"
#include "core/spin_lock.hpp"
#include "core/staging.hpp"

namespace tdq {

using namespace detail;

Status Histogram::update(const View& chunk, Executor& executor) {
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
    FloatReader reader(chunk);
    Index own[2 * kBins + kSpareBins] = {};
    while (const Tile* tile = tiles.next()) {
      const Turned turned(*tile, kSource);
      kernels().count_bins(reader.read(turned), turned.area(), binning, own);
    }
    lock.with([&] {
      for (int i = 0; i < 2 * kBins; ++i) counts_[i / kBins][i % kBins] += own[i];
    });
  });
  return {};
}

void Histogram::merge(const Histogram& other) {
  extend(other.range_);
  for (const Sign sign : {kPositive, kNegative}) {
    const std::int32_t behind = first_key(sign) - other.first_key(sign);
    for (int bin = 0; bin < kBins; ++bin) {
      counts_[sign][std::max<std::int32_t>(bin - behind, 0)] += other.counts_[sign][bin];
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
    for (int bin = 1; rise > 0 && bin < kBins; ++bin) {
      counts_[sign][std::max<std::int32_t>(bin - rise, 0)] += counts_[sign][bin];
      counts_[sign][bin] = 0;
    }
  }
}

}  // namespace tdq
