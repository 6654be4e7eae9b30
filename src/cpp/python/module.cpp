#include "python/convert.hpp"

PYBIND11_MODULE(_core, module) {
  using namespace tdq;
  using namespace tdq::python;
  bind_scheme(module);
  bind_layout(module);
  bind_range(module);
  bind_quantize(module);
  bind_requantize(module);
  bind_metrics(module);
  bind_image(module);
  bind_text(module);
  bind_memory_text(module);
  bind_file(module);

  module.attr("MAX_RANK") = kMaxRank;
  module.def("isas", [] {
    py::list names;
    for (int i = 0; i < isa_count(); ++i) names.append(isa_name(i));
    return names;
  });
  module.def("active_isa", active_isa);
  module.def("set_isa", [](const std::string& name) { raise_for(set_isa(name.c_str())); });
  module.def("num_threads", num_threads);
  module.def("set_num_threads", [](int count) { raise_for(set_num_threads(count)); });
}
