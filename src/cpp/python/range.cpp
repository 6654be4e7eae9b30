#include "python/convert.hpp"

namespace tdq::python {
namespace {

NonFinite policy(bool saturate) { return saturate ? NonFinite::saturate : NonFinite::raise; }

}  // namespace

void bind_range(py::module_& module) {
  py::class_<Range>(module, "Range")
      .def(py::init<>())
      .def_readonly("min", &Range::min)
      .def_readonly("max", &Range::max)
      .def_readonly("nans", &Range::nans)
      .def_readonly("positive_infinities", &Range::positive_infinities)
      .def_readonly("negative_infinities", &Range::negative_infinities)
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
