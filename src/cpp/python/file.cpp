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

  void write(const py::handle& path, const py::array& array, bool is_lent) {
    const ConstBuffer contents = bytes_of(array);
    std::string name = path_from(path);
    std::deque<py::array>& kept = is_lent ? lent_ : held_;
    kept.push_back(array);
    call([&](auto& queue) {
      return is_lent ? queue.lend(std::move(name), contents)
                     : queue.write(std::move(name), contents);
    });
    if (!queue_->borrows(contents)) kept.pop_back();
    drop_written();
  }

  // Each pair is an existing file and a new name, as they follow `prefix`.
  void link(const py::handle& prefix,
            const std::vector<std::pair<std::string, std::string>>& pairs) {
    const std::string start = path_from(prefix);
    call([&](auto& queue) {
      for (const auto& [existing, path] : pairs)
        TDQ_TRY(queue.link(start + existing, start + path));
      return Status();
    });
  }

  py::object run_beside(const py::function& task) {
    py::object result;
    std::exception_ptr failure;
    call([&](auto& queue) {
      queue.run_beside([&] {
        const py::gil_scoped_acquire locked;
        try {
          result = task();
        } catch (const py::error_already_set&) {
          failure = std::current_exception();
        }
      });
      return Status();
    });
    if (failure) std::rethrow_exception(failure);
    return result;
  }

  bool has_team() const { return queue_ && queue_->has_team(); }

  void repay() {
    if (lent_.empty()) return;
    call([](auto& queue) { return queue.repay(); });
    lent_.clear();
  }

  void give_back() {
    call([](auto& queue) { return queue.give_back(); });
    drop_written();
  }

  void wait() {
    call([](auto& queue) { return queue.wait(); });
  }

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
  }

  // Files are written nearly in order, so one look is mostly enough.
  void drop_written() {
    while (!held_.empty() && !queue_->borrows(bytes_of(held_.front()))) held_.pop_front();
  }

  std::deque<py::array> held_;
  std::deque<py::array> lent_;
  std::unique_ptr<detail::WriteQueue> queue_;  // last, so that it stops before the arrays go
};

}  // namespace

void bind_file(py::module_& module) {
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
      .def("has_team", &ArrayQueue::has_team)
      .def("repay", &ArrayQueue::repay)
      .def("wait", &ArrayQueue::wait)
      .def("give_back", &ArrayQueue::give_back)
      .def("close", &ArrayQueue::close);
}

}  // namespace tdq::python
