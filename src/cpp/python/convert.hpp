// Between Python's objects and the library's arguments.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <optional>
#include <string>
#include <vector>

#include "host/page_limiter.hpp"
#include "tdq/tdq.hpp"

namespace tdq::python {

namespace py = pybind11;

using Extents = std::vector<Index>;

// Raises ValueError, TypeError or OSError for a failure.
void raise_for(const Status& status);

detail::PageLimiter& executor();

// Runs a call that returns a Status, without the GIL.
template <class Call>
void run(const Call& call) {
  static const Status environment = check_environment();
  raise_for(environment);
  raise_for([&] {
    const py::gil_scoped_release unlocked;
    return call();
  }());
}

// A path as the system takes it, whatever its characters.
std::string path_from(const py::handle& path);

DType dtype_from(const py::dtype& dtype);
py::dtype numpy_dtype(DType dtype);  // for the dtypes that kernels produce
Shape shape_from(const Extents& extents);
py::tuple tuple_from(const Shape& shape);
View view_of(const py::array& array);

// The bytes of a C-contiguous array.
ConstBuffer bytes_of(const py::array& array);
Buffer writable_bytes_of(const py::array& array);

py::array new_array(const py::dtype& dtype, const Shape& shape);
// A new array, or `out` as that array: it must have this dtype and shape, or be plain bytes.
py::array result_array(const py::object& out, const py::dtype& dtype, const Shape& shape);
py::array result_array(const py::object& out, const py::dtype& dtype, const Extent& extent);

// Takes a handle, since None for a pointer sends pybind11 on a slow search of other modules.
const Layout& layout_or_default(const py::handle& layout);

void bind_scheme(py::module_& module);
void bind_layout(py::module_& module);
void bind_range(py::module_& module);
void bind_quantize(py::module_& module);
void bind_requantize(py::module_& module);
void bind_metrics(py::module_& module);
void bind_image(py::module_& module);
void bind_text(py::module_& module);
void bind_memory_text(py::module_& module);
void bind_file(py::module_& module);

}  // namespace tdq::python
