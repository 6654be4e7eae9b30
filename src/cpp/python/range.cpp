#include <cstring>
#include <string_view>

#include "python/convert.hpp"

namespace tdq::python {
namespace {

NonFinite policy(bool saturate) { return saturate ? NonFinite::saturate : NonFinite::raise; }

// Workers of one version of tdq send these to each other as they lie in memory.
template <class T>
auto pickled_as_bytes() {
  static_assert(std::is_trivially_copyable_v<T>);
  return py::pickle(
      [](const T& value) { return py::bytes(reinterpret_cast<const char*>(&value), sizeof value); },
      [](const py::bytes& state) {
        const std::string_view bytes = state;
        if (bytes.size() != sizeof(T)) throw py::value_error("a worker has another version of tdq");
        auto value = std::make_unique<T>();
        std::memcpy(static_cast<void*>(value.get()), bytes.data(), sizeof(T));
        return value;
      });
}

// The edges and the counts of one sign's bins.
py::tuple bins_of(const Histogram& histogram, Histogram::Sign sign) {
  py::array_t<double> edges(Histogram::kBins + 1);
  py::array_t<Index> counts(Histogram::kBins);
  for (int bin = 0; bin <= Histogram::kBins; ++bin) {
    edges.mutable_data()[bin] = histogram.edge(sign, bin);
    if (bin < Histogram::kBins) counts.mutable_data()[bin] = histogram.count(sign, bin);
  }
  return py::make_tuple(edges, counts);
}

}  // namespace

void bind_range(py::module_& module) {
  py::class_<Range>(module, "Range")
      .def(py::init<>())
      .def(py::init([](float lowest, float highest) { return Range{lowest, highest}; }))
      .def(pickled_as_bytes<Range>())
      .def_readonly("min", &Range::min)
      .def_readonly("max", &Range::max)
      .def_readonly("nans", &Range::nans)
      .def_readonly("positive_infinities", &Range::positive_infinities)
      .def_readonly("negative_infinities", &Range::negative_infinities)
      .def("statistics",
           [](const Range& range) {
             const auto finite = [&](float value) {
               return range.has_finite() ? std::optional(value) : std::nullopt;
             };
             return py::make_tuple(finite(range.min), finite(range.max), range.nans,
                                   range.positive_infinities, range.negative_infinities);
           })
      .def("merge", &Range::merge)
      .def("update",
           [](Range& range, const py::array& array, bool saturate) {
             const View chunk = view_of(array);
             Range found;
             run([&] { return found.update(chunk, policy(saturate), executor()); });
             range.merge(found);
           })
      .def("derive_scale", [](const Range& range, const Scheme& scheme) {
        float scale = 0;
        std::int32_t zero_point = 0;
        raise_for(derive_scale(range, scheme, scale, zero_point));
        return py::make_tuple(py::make_scalar(scale), py::make_scalar(zero_point));
      });

  py::class_<Histogram>(module, "Histogram")
      .def(py::init<>())
      .def(pickled_as_bytes<Histogram>())
      .def_property_readonly("range", &Histogram::range)
      .def("merge", &Histogram::merge)
      .def("update",
           [](Histogram& histogram, const py::array& array) {
             const View chunk = view_of(array);
             run([&] { return histogram.update(chunk, executor()); });
           })
      .def("bins", [](const Histogram& histogram, bool is_negative) {
        return bins_of(histogram, is_negative ? Histogram::kNegative : Histogram::kPositive);
      });

  module.def("absmax", [](const py::array& array, std::optional<int> axis, bool saturate) {
    const View tensor = view_of(array);
    Scheme scheme;
    scheme.axis = axis;
    Shape kept;
    raise_for(scheme.scale_shape(tensor.shape, kept));
    py::array result = new_array(py::dtype::of<float>(), kept);
    const Buffer bytes = writable_bytes_of(result);
    run([&] { return absmax(tensor, axis, bytes, policy(saturate), executor()); });
    return result;
  });
}

}  // namespace tdq::python
