#include <variant>

#include "host/cores.hpp"
#include "host/text_file.hpp"
#include "python/convert.hpp"

namespace tdq::python {
namespace {

using detail::TextFileWriter;
using detail::WordFormat;

// The parts of a file point into Python's objects, which the caller leaves as they are.
struct Literals {
  ConstBuffer values;
  DType dtype;
};
struct Words {
  ConstBuffer contents;
  const WordFormat* format;
};
struct Numbers {
  std::unique_ptr<View> tensor;  // many times the size of the other parts
  const TextFormat* format;
};
using Part = std::variant<std::string_view, Literals, Words, Numbers>;

struct File {
  std::string path;
  std::vector<Part> parts;
};

py::array array_from(const py::handle& object) {
  if (!py::isinstance<py::array>(object)) throw py::type_error("a part needs an array");
  return py::reinterpret_borrow<py::array>(object);
}

Part part_from(const py::handle& part) {
  if (py::isinstance<py::str>(part) || py::isinstance<py::bytes>(part)) {
    return part.cast<std::string_view>();
  }
  if (!py::isinstance<py::tuple>(part)) {
    const py::array values = array_from(part);
    return Literals{bytes_of(values), dtype_from(values.dtype())};
  }
  const auto pair = py::reinterpret_borrow<py::tuple>(part);
  const py::array array = array_from(pair[0]);
  const py::object format = pair[1];
  if (py::isinstance<WordFormat>(format)) return Words{bytes_of(array), format.cast<WordFormat*>()};
  return Numbers{std::make_unique<View>(view_of(array)), &format.cast<TextFormat&>()};
}

Status add(TextFileWriter& writer, const Part& part) {
  if (const auto* text = std::get_if<std::string_view>(&part)) return writer.add(*text);
  if (const auto* literals = std::get_if<Literals>(&part)) {
    return writer.add_literals(literals->values, literals->dtype);
  }
  if (const auto* words = std::get_if<Words>(&part)) {
    return writer.add_words(words->contents, *words->format);
  }
  return writer.add_numbers(*std::get<Numbers>(part).tensor, *std::get<Numbers>(part).format);
}

Status write_all(const std::vector<File>& files) {
  TextFileWriter writer(executor());
  for (const File& file : files) {
    TDQ_TRY(writer.create(file.path.c_str()));
    for (const Part& part : file.parts) TDQ_TRY(add(writer, part));
    TDQ_TRY(writer.close());
  }
  return {};
}

}  // namespace

void bind_memory_text(py::module_& module) {
  py::class_<WordFormat>(module, "WordFormat")
      .def(py::init<std::size_t, bool, std::size_t, int, std::string>());

  module.def("current_core", &detail::current_core);

  module.def("write_text_files",
             [](const std::vector<std::pair<py::object, py::list>>& given, int busy_core) {
               std::vector<File> files;
               for (const auto& [path, parts] : given) {
                 files.push_back({path_from(path), {}});
                 for (const py::handle part : parts) files.back().parts.push_back(part_from(part));
               }
               run([&] {
                 detail::leave_core(busy_core);
                 return write_all(files);
               });
             });
}

}  // namespace tdq::python
