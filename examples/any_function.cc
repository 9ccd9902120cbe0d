// Retries a function that is not an RPC. This links no gRPC.
#include <iostream>
#include <string>

#include "grpc_retry/retry.h"

namespace {

absl::StatusOr<std::string> ReadRow(const grpc_retry::AttemptContext& context) {
  if (context.attempt < 3) return absl::AbortedError("the row is locked");
  return "the row";
}

}  // namespace

int main() {
  grpc_retry::RetryOptions options;
  options.codes = {absl::StatusCode::kAborted};
  options.on_retry = [](const grpc_retry::RetryEvent& event) {
    std::cout << event << "\n";
  };
  const absl::StatusOr<std::string> row =
      grpc_retry::Retry(grpc_retry::DefaultPolicy(), ReadRow, options);
  if (row.ok()) std::cout << "read " << *row << "\n";
  return row.ok() ? 0 : 1;
}
