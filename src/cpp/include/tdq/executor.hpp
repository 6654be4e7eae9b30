#pragma once

#include "tdq/view.hpp"

namespace tdq {

// A reference to a callable that outlives it: std::function without the heap.
template <class Argument, class Result = void>
class Callback {
 public:
  template <class Function>
  Callback(const Function& function)  // NOLINT(google-explicit-constructor)
      : function_(&function), call_([](const void* target, Argument argument) {
          return static_cast<Result>((*static_cast<const Function*>(target))(argument));
        }) {}

  Result operator()(Argument argument) const { return call_(function_, argument); }

 private:
  const void* function_;
  Result (*call_)(const void*, Argument);
};

// The order that suits the cache. A second pass goes backwards, to start on what is still there.
enum class Direction : std::uint8_t { forwards, backwards };

// Runs the independent tasks that a kernel is cut into. This base class runs them on the calling
// thread. No result depends on the executor.
class Executor {
 public:
  // Calls task(0) to task(count - 1), and returns when all have finished.
  virtual void run(Index count, Callback<Index> task, Direction direction);
  // The same for a job that may be over before a sleeping thread has woken.
  virtual void run_short(Index count, Callback<Index> task, Direction direction) {
    Executor::run(count, task, direction);
  }
  // Told, from any thread, each time that a task has been through this many elements.
  virtual void advance(Index /*elements*/) {}

 protected:
  // Not virtual, so that bare-metal programs need no operator delete.
  ~Executor() = default;
};

Executor& serial_executor();
// The process's thread pool, or the serial executor in a build without an operating system.
Executor& default_executor();

}  // namespace tdq
