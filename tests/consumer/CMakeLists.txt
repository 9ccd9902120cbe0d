cmake_minimum_required(VERSION 3.21)
project(consumer C CXX)

find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf MODULE REQUIRED)
endif()

if(ARCHIVE)
  include(FetchContent)
  FetchContent_Declare(grpc_retry URL ${ARCHIVE} DOWNLOAD_EXTRACT_TIMESTAMP ON)
  FetchContent_MakeAvailable(grpc_retry)
else()
  find_package(grpc_retry 0.1 REQUIRED)
endif()

add_executable(main main.cc google/rpc/status.proto)
protobuf_generate(TARGET main)
target_include_directories(main SYSTEM PRIVATE ${PROJECT_BINARY_DIR})
target_link_libraries(main PRIVATE grpc_retry::grpc_retry
                                   grpc_retry::scripted_server grpc_retry::testkit)
