// The entries of a service config in JSON, as gRPC reads them.
#ifndef GRPC_RETRY_SRC_CONFIG_ENTRIES_H_
#define GRPC_RETRY_SRC_CONFIG_ENTRIES_H_

#include "interceptor/src/config/json.h"
#include "interceptor/src/options/name_table.h"

namespace grpc_retry::internal {

// Each name's entry, which points into `config`.
NameTable<const JsonObject*> EntriesByName(const JsonObject& config);

// Whether each name's entry has `key`, with a value other than false.
NameTable<bool> NamesWith(const std::string& json, const std::string& key);

// Adds a name to an entry.
void AddNameTo(JsonObject& entry, absl::string_view service,
               absl::string_view method);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CONFIG_ENTRIES_H_
