#include "python/convert.hpp"

namespace tdq::python {

void bind_text(py::module_& module) {
  py::class_<TextFormat>(module, "TextFormat")
      .def(py::init([](std::optional<int> decimals, std::optional<int> line_axis, bool indented) {
        const TextFormat format = {decimals, line_axis, indented};
        raise_for(format.check());
        return format;
      }));

  module.def("format_text", [](const py::array& array, const TextFormat& format,
                               const py::function& write) {
    const View tensor = view_of(array);
    std::exception_ptr failure;  // the library is built without exceptions, so none may cross it
    const auto sink = [&](std::string_view text) {
      if (failure) return false;
      const py::gil_scoped_acquire locked;
      try {
        if (PyErr_CheckSignals() != 0) throw py::error_already_set();
        write(py::memoryview::from_memory(text.data(), static_cast<py::ssize_t>(text.size())));
      } catch (...) {
        failure = std::current_exception();
      }
      return !failure;
    };
    run([&] { return format_text(tensor, format, sink, executor()); });
    if (failure) std::rethrow_exception(failure);
  });

  module.def("parse_text", [](const py::array& bytes, const py::dtype& type) {
    const ConstBuffer contents = bytes_of(bytes);
    const std::string_view text(static_cast<const char*>(contents.data), contents.bytes);
    const DType dtype = dtype_from(type);
    Index count = 0;
    run([&] {
      count = count_text_values(text);
      return Status();
    });
    py::array result = new_array(type, {count});
    const Buffer values = writable_bytes_of(result);
    run([&] { return parse_text(text, dtype, values); });
    return result;
  });
}

}  // namespace tdq::python
