// Runs the last layer of examples/small_cnn.py on its golden input, then checks and records it.
#include <cstdio>
#include <string>
#include <tdq/tdq.hpp>
#include <vector>

#include "golden.h"

namespace {

// One of the dump's files, as the table describes it.
class Golden {
 public:
  tdq::Status open(const std::string& dump, const tdq_tensor& tensor) {
    tdq::Shape shape;
    for (int axis = 0; axis < tensor.rank; ++axis) {
      shape.push_back(static_cast<tdq::Index>(tensor.shape[axis]));
    }
    TDQ_TRY(file_.open((dump + "/" + tensor.file).c_str()));
    TDQ_TRY(file_.view(tdq::DType::float32, shape, view));
    if (tensor.layout != nullptr || tdq_crc32(&tensor, view.data) != tensor.crc32) {
      return tdq::Status::error(tdq::Code::bad_argument,
                                "%s has a layout, or the table is another dump's", tensor.file);
    }
    return {};
  }

  const float* floats() const { return static_cast<const float*>(view.data); }

  tdq::View view;

 private:
  tdq::MappedFile file_;
};

// The layer under test. A real rig would hand this to its accelerator.
std::vector<float> linear(const Golden& input, const Golden& weight, const Golden& bias) {
  const tdq::Index units = weight.view.shape[0];
  const tdq::Index depth = weight.view.shape[1];
  std::vector<float> output;
  for (tdq::Index row = 0; row < input.view.shape[0]; ++row) {
    for (tdq::Index unit = 0; unit < units; ++unit) {
      float sum = bias.floats()[unit];
      for (tdq::Index i = 0; i < depth; ++i) {
        sum += input.floats()[row * depth + i] * weight.floats()[unit * depth + i];
      }
      output.push_back(sum);
    }
  }
  return output;
}

tdq::Status run(const char* dump, const char* folder, tdq::Error& error) {
  Golden input, weight, bias, expected;
  TDQ_TRY(input.open(dump, golden_fc_input_0));
  TDQ_TRY(weight.open(dump, golden_fc_weight));
  TDQ_TRY(bias.open(dump, golden_fc_bias));
  TDQ_TRY(expected.open(dump, golden_fc_output));

  const std::vector<float> output = linear(input, weight, bias);
  const tdq::View actual(output.data(), expected.view.shape);

  tdq::Recorder recorder;
  TDQ_TRY(recorder.open(folder));
  TDQ_TRY(recorder.write(golden_fc_output.file, actual));
  return tdq::measure_error(expected.view, actual, {1e-5, 1e-5}, error);
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 3) {
    std::fputs("usage: TDQ_DUMP_INTERMEDIATE=1 rig GOLDEN OUTPUT\n", stderr);
    return 2;
  }
  tdq::Error error;
  if (const tdq::Status status = run(arguments[1], arguments[2], error); !status.ok()) {
    std::fprintf(stderr, "rig: %s\n", status.message());
    return 2;
  }
  std::printf("%s: %lld of %lld values are wrong, and the largest error is %g\n",
              golden_fc_output.name, static_cast<long long>(error.mismatches),
              static_cast<long long>(error.count), error.max_error);
  return error.mismatches != 0;
}
