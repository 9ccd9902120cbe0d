# Finds gRPC, Protobuf and Abseil, unless the enclosing project has them already.
# The installed package runs this too.
if(NOT TARGET protobuf::libprotobuf)
  # Debian ships no config file, and newer Protobufs need theirs.
  find_package(Protobuf CONFIG QUIET)
  if(NOT Protobuf_FOUND)
    find_package(Protobuf MODULE REQUIRED)
  endif()
endif()
# In the tree that builds it, gRPC's target has no namespace.
if(NOT TARGET gRPC::grpc++ AND NOT TARGET grpc++)
  find_package(gRPC CONFIG REQUIRED)
  if(gRPC_VERSION AND gRPC_VERSION VERSION_LESS 1.51)
    message(FATAL_ERROR "grpc-retry needs gRPC 1.51 or later, and found ${gRPC_VERSION}.")
  endif()
endif()
if(NOT TARGET absl::status)
  find_package(absl CONFIG REQUIRED)
endif()
find_package(Threads REQUIRED)
