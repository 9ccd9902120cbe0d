# Fits into a project that builds gRPC from source, in its own tree.

if(TARGET grpc++)
  set(grpc_library grpc++)
else()
  set(grpc_library gRPC::grpc++)
endif()
get_target_property(grpc_is_installed ${grpc_library} IMPORTED)

# CMake can export a library only if those that it links are exported too.
if(NOT grpc_is_installed)
  set(grpc_is_installed OFF)
endif()
option(GRPC_RETRY_INSTALL "Install grpc-retry" ${grpc_is_installed})

function(grpc_retry_refuse_second_grpc)
  if(TARGET grpc++)
    get_target_property(imported grpc++ IMPORTED)
    if(NOT imported)
      message(FATAL_ERROR "grpc-retry was added before gRPC, so it found an installed "
                          "gRPC, and your programs would link two. Add gRPC first.")
    endif()
  endif()
endfunction()
if(grpc_is_installed)
  cmake_language(DEFER DIRECTORY ${CMAKE_SOURCE_DIR} CALL grpc_retry_refuse_second_grpc)
endif()

# A protoc that this tree builds for another machine cannot run on this one.
set(protoc protobuf::protoc)
get_target_property(protoc_is_installed protobuf::protoc IMPORTED)
if(CMAKE_CROSSCOMPILING AND NOT protoc_is_installed)
  find_program(GRPC_RETRY_PROTOC protoc REQUIRED)
  set(protoc ${GRPC_RETRY_PROTOC})
endif()
