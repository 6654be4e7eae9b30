#include <unordered_map>

#include "host/text_queue.hpp"
#include "python/convert.hpp"

namespace tdq::python {
namespace {

using detail::TextFile;
using detail::WordFormat;

enum class Spelling : std::uint8_t { literals, numbers };

// A part is a text, or an array with its Spelling or WordFormat.
void append(TextFile& file, const py::handle& part) {
  if (!py::isinstance<py::tuple>(part)) {
    const auto text = part.cast<std::string_view>();
    file.parts.emplace_back(text);
    file.bytes += text.size();
    return;
  }
  const auto [object, format] = part.cast<std::pair<py::handle, py::handle>>();
  if (!py::isinstance<py::array>(object)) throw py::type_error("only arrays can be formatted");
  const auto array = py::reinterpret_borrow<py::array>(object);
  const ConstBuffer contents = bytes_of(array);
  file.bytes += contents.bytes;
  if (py::isinstance<WordFormat>(format)) {
    file.parts.emplace_back(detail::Words{contents, format.cast<const WordFormat*>()});
  } else if (format.cast<Spelling>() == Spelling::literals) {
    file.parts.emplace_back(detail::Literals{contents, dtype_from(array.dtype())});
  } else {
    file.parts.emplace_back(detail::Numbers{contents, dtype_from(array.dtype())});
  }
}

// Keeps the parts of each file alive until it is written.
class PartsQueue {
 public:
  void add(const py::handle& path, const py::tuple& parts) {
    TextFile file = {path_from(path), {}, 0};
    for (const py::handle part : parts) append(file, part);
    if (!held_.emplace(file.path, parts).second) throw py::value_error("a file was added twice");
    run([&] { return queue().add(std::move(file)); });
    for (const std::string& written : queue().take_written()) held_.erase(written);
  }

  void finish() {
    run([&] { return queue().finish(); });
  }

  void close() {
    queue_.reset();
    held_.clear();
  }

 private:
  detail::TextQueue& queue() {
    if (!queue_) throw py::value_error("the text queue is closed");
    return *queue_;
  }

  std::unordered_map<std::string, py::tuple> held_;
  // Last, so that it stops before the parts go.
  std::optional<detail::TextQueue> queue_{std::in_place, num_threads() - 1, executor()};
};

}  // namespace

void bind_memory_text(py::module_& module) {
  py::enum_<Spelling>(module, "Spelling")
      .value("literals", Spelling::literals)
      .value("numbers", Spelling::numbers);

  py::class_<WordFormat>(module, "WordFormat")
      .def(py::init<std::size_t, bool, std::size_t, int, std::string>());

  py::class_<PartsQueue>(module, "TextQueue")
      .def(py::init<>())
      .def("add", &PartsQueue::add)
      .def("finish", &PartsQueue::finish)
      .def("close", &PartsQueue::close);
}

}  // namespace tdq::python
