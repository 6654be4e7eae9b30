#include <deque>
#include <memory>

#include "host/rename.hpp"
#include "host/write_queue.hpp"
#include "python/convert.hpp"

namespace tdq::python {
namespace {

// The file as bytes, mapped for as long as any view of them lives.
py::array array_over(std::unique_ptr<MappedFile> file, bool streamed) {
  const MappedFile& mapped = *file;
  const py::capsule owner(file.release(), [](void* pointer) {
    const std::unique_ptr<MappedFile> dying(static_cast<MappedFile*>(pointer));
    executor().forget(*dying);
  });
  if (streamed) executor().watch(mapped);
  const ConstBuffer contents = mapped.contents();
  py::array_t<std::uint8_t> array(static_cast<py::ssize_t>(contents.bytes),
                                  static_cast<const std::uint8_t*>(contents.data), owner);
  if (!mapped.is_writable()) array.attr("setflags")(false);
  return std::move(array);
}

// Keeps each array alive until its file is written.
class ArrayQueue {
 public:
  explicit ArrayQueue(std::size_t capacity)
      : queue_(std::make_unique<detail::WriteQueue>(capacity)) {
    detail::PageLimiter::is_writing = true;
  }

  void write(const py::handle& path, const py::array& array) {
    const ConstBuffer contents = bytes_of(array);
    std::string name = path_from(path);
    held_.emplace_back(added_++, array);
    call([&](auto& queue) { return queue.write(std::move(name), contents); });
  }

  void link(const py::handle& existing, const py::handle& path) {
    std::string from = path_from(existing);
    std::string to = path_from(path);
    ++added_;
    call([&](auto& queue) { return queue.link(std::move(from), std::move(to)); });
  }

  py::object run_beside(const py::function& task) {
    py::object result;
    std::exception_ptr failure;
    call([&](auto& queue) {
      return queue.run_beside([&] {
        const py::gil_scoped_acquire locked;
        try {
          result = task();
        } catch (const py::error_already_set&) {
          failure = std::current_exception();
        }
      });
    });
    lent_.clear();
    if (failure) std::rethrow_exception(failure);
    return result;
  }

  void lend(const py::handle& path, const py::array& array) {
    const ConstBuffer contents = bytes_of(array);
    std::string name = path_from(path);
    lent_.push_back(array);
    call([&](auto& queue) { return queue.lend(std::move(name), contents); });
  }

  void wait() {
    call([](auto& queue) { return queue.wait(); });
  }

  std::size_t pending_bytes() const { return queue_ ? queue_->pending_bytes() : 0; }

  void close() {
    detail::PageLimiter::is_writing = false;
    queue_.reset();
    held_.clear();
    lent_.clear();
  }

 private:
  template <class Call>
  void call(const Call& function) {
    if (!queue_) throw py::value_error("the write queue is closed");
    run([&] { return function(*queue_); });
    for (const Index finished = queue_->finished();
         !held_.empty() && held_.front().first < finished;)
      held_.pop_front();
  }

  Index added_ = 0;
  std::deque<std::pair<Index, py::object>> held_;
  std::vector<py::object> lent_;
  std::unique_ptr<detail::WriteQueue> queue_;  // last, so that it stops before the arrays go
};

}  // namespace

void bind_file(py::module_& module) {
  module.def("write_file", [](const py::handle& path, const py::array& array) {
    const std::string name = path_from(path);
    const ConstBuffer contents = bytes_of(array);
    run([&] { return write_file(name.c_str(), contents, true); });
  });

  module.def("map_file", [](const py::handle& path, bool streamed) {
    auto file = std::make_unique<MappedFile>();
    raise_for(file->open(path_from(path).c_str()));
    return array_over(std::move(file), streamed);
  });

  module.def("create_mapped_file", [](const py::handle& path, std::size_t bytes, bool read_only) {
    const std::string name = path_from(path);
    auto file = std::make_unique<MappedFile>();
    run([&] { return file->create(name.c_str(), bytes, read_only); });
    return array_over(std::move(file), true);
  });

  module.def("note_streamed", [](Index elements) { executor().advance(elements); });

  module.def("exchange_paths", [](const py::handle& first, const py::handle& second) {
    raise_for(detail::exchange_paths(path_from(first).c_str(), path_from(second).c_str()));
  });

  py::class_<ArrayQueue>(module, "WriteQueue")
      .def(py::init<std::size_t>())
      .def("write", &ArrayQueue::write)
      .def("link", &ArrayQueue::link)
      .def("run_beside", &ArrayQueue::run_beside)
      .def("lend", &ArrayQueue::lend)
      .def("wait", &ArrayQueue::wait)
      .def("pending_bytes", &ArrayQueue::pending_bytes)
      .def("close", &ArrayQueue::close);
}

}  // namespace tdq::python
