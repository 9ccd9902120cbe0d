#ifndef GRPC_RETRY_SRC_CONFIG_CONFIG_H_
#define GRPC_RETRY_SRC_CONFIG_CONFIG_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "grpc_retry/options.h"
#include "interceptor/src/config/json.h"
#include "interceptor/src/options/name_table.h"
#include "proto/grpc_retry/v1/config.pb.h"

namespace grpc_retry::internal {

// A name in a config, trimmed.
struct ConfiguredName {
  std::string service;
  std::string method;
  int entry;  // Its index in methodConfig.
  std::string path;
};

// A config in each of its forms.
struct Config {
  // The name that decides for "/service/method", or null.
  const ConfiguredName* Resolve(absl::string_view path) const;
  const JsonValue& EntryJson(int entry) const;

  JsonObject document;
  v1::ServiceConfig fields;
  std::vector<ConfiguredName> names;  // Each appears once.
  NameTable<std::optional<size_t>> name_index;
  Options options;
};

// Errors and warnings begin with `source`, unless that is empty.
absl::StatusOr<Config> ReadConfig(absl::string_view json,
                                  absl::string_view source);
absl::StatusOr<Config> ReadConfigFile(const std::string& path);

// Prints the config's warnings to standard error, and returns its options.
absl::StatusOr<Options> OptionsAfterWarning(
    const absl::StatusOr<Config>& config);

// At most the first `limit` bytes of a file.
absl::StatusOr<std::string> ReadFile(const std::string& path, size_t limit);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CONFIG_CONFIG_H_
