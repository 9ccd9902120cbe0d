// The library's version.
//
//   #if GRPC_RETRY_VERSION >= 300  // 0.3.0 or later.
#ifndef GRPC_RETRY_VERSION_H_
#define GRPC_RETRY_VERSION_H_

#define GRPC_RETRY_VERSION_MAJOR 0
#define GRPC_RETRY_VERSION_MINOR 3
#define GRPC_RETRY_VERSION_PATCH 0

#define GRPC_RETRY_VERSION                                             \
  (GRPC_RETRY_VERSION_MAJOR * 10000 + GRPC_RETRY_VERSION_MINOR * 100 + \
   GRPC_RETRY_VERSION_PATCH)

#endif  // GRPC_RETRY_VERSION_H_
