// The dependencies' headers that most files include. Parsing them is most of
// the work of compiling a file, so developers' builds do it once.
#ifndef GRPC_RETRY_CMAKE_PRECOMPILED_H_
#define GRPC_RETRY_CMAKE_PRECOMPILED_H_

#include <algorithm>
#include <deque>
#include <future>
#include <iostream>
#include <list>
#include <thread>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/random/bit_gen_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "gmock/gmock.h"
#include "google/protobuf/descriptor.pb.h"
#include "google/protobuf/struct.pb.h"
#include "grpcpp/generic/generic_stub.h"
#include "grpcpp/grpcpp.h"
#include "grpcpp/impl/codegen/proto_utils.h"

#endif  // GRPC_RETRY_CMAKE_PRECOMPILED_H_
