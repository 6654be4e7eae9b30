#include "python/scales.hpp"

namespace tdq::python {
namespace {

// The arguments that every form of quantize shares.
struct Job {
  Job(const py::array& array, const Scheme& how, const py::handle& where, const py::object& out)
      : tensor(view_of(array)), scheme(how), layout(layout_or_default(where)) {
    Extent extent;
    raise_for(measure(layout, tensor.shape, scheme, extent));
    data = result_array(out, numpy_dtype(scheme.dtype()), extent);
  }

  template <class GivenOrDerived>
  void finish(GivenOrDerived scales) const {
    const Buffer bytes = writable_bytes_of(py::reinterpret_borrow<py::array>(data));
    run([&] { return quantize(tensor, scheme, layout, bytes, scales, executor()); });
  }

  View tensor;
  const Scheme& scheme;
  const Layout& layout;
  py::object data;
};

}  // namespace

void bind_quantize(py::module_& module) {
  module.def("quantize_per_tensor", [](const py::array& array, const Scheme& scheme,
                                       const py::handle& layout, const py::object& out) {
    const Job job(array, scheme, layout, out);
    float scale = 0;
    std::int32_t zero_point = 0;
    job.finish(ScalesOut{&scale, &zero_point});
    return py::make_tuple(job.data, py::make_scalar(scale), py::make_scalar(zero_point));
  });

  module.def("quantize_deriving", [](const py::array& array, const Scheme& scheme,
                                     const py::handle& layout, const py::object& out,
                                     ScaleArray& scale, std::optional<ZeroPointArray> zero_point) {
    const Job job(array, scheme, layout, out);
    const Index count = scales_from(scale, zero_point).count;
    job.finish(
        ScalesOut{scale.mutable_data(), zero_point ? zero_point->mutable_data() : nullptr, count});
    return job.data;
  });

  module.def("quantize_given",
             [](const py::array& array, const Scheme& scheme, const py::handle& layout,
                const py::object& out, const ScaleArray& scale,
                const std::optional<ZeroPointArray>& zero_point) {
               const Job job(array, scheme, layout, out);
               job.finish(scales_from(scale, zero_point));
               return job.data;
             });

  module.def("dequantize",
             [](const Stored& integers, const Scheme& scheme, const ScaleArray& scale,
                const std::optional<ZeroPointArray>& zero_point, const py::object& out) {
               const Scales scales = scales_from(scale, zero_point);
               py::array result = result_array(out, py::dtype::of<float>(), integers.view.shape);
               const Buffer bytes = writable_bytes_of(result);
               run([&] { return dequantize(integers, scheme, scales, bytes, executor()); });
               return result;
             });
}

}  // namespace tdq::python
