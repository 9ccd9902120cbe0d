cmake_minimum_required(VERSION 3.21)
project(consumer CXX)

if(GRPC_SOURCE)
  set(gRPC_INSTALL OFF CACHE BOOL "")
  add_subdirectory(${GRPC_SOURCE} grpc EXCLUDE_FROM_ALL)
  set(known_protos -I${PROTOBUF_ROOT_DIR}/src)
else()
  find_package(Protobuf CONFIG QUIET)
  if(NOT Protobuf_FOUND)
    find_package(Protobuf MODULE REQUIRED)
  endif()
endif()

if(ARCHIVE)
  include(FetchContent)
  FetchContent_Declare(grpc_retry URL ${ARCHIVE} DOWNLOAD_EXTRACT_TIMESTAMP OFF)
  FetchContent_MakeAvailable(grpc_retry)
else()
  find_package(grpc_retry 0.1 REQUIRED)
endif()

add_custom_command(
  OUTPUT google/rpc/status.pb.cc google/rpc/status.pb.h
  COMMAND protobuf::protoc -I${PROJECT_SOURCE_DIR} ${known_protos} --cpp_out=.
          google/rpc/status.proto)
add_executable(main main.cc google/rpc/status.pb.cc)
target_include_directories(main SYSTEM PRIVATE ${PROJECT_BINARY_DIR})
target_link_libraries(main PRIVATE grpc_retry::grpc_retry
                                   grpc_retry::scripted_server grpc_retry::testkit)

# Two plugins that each link the library, and a program that loads them.
foreach(plugin one two)
  add_library(${plugin} MODULE EXCLUDE_FROM_ALL plugin.cc)
  target_link_libraries(${plugin} PRIVATE grpc_retry::grpc_retry
                                          grpc_retry::scripted_server)
endforeach()
# gRPC binds to inline functions that a plugin exports, which keeps the plugin
# loaded by chance. This one exports none, which removes that cause.
target_link_options(one PRIVATE
                    LINKER:--version-script=${PROJECT_SOURCE_DIR}/plugin.map)
add_executable(host EXCLUDE_FROM_ALL host.cc)
target_link_libraries(host PRIVATE ${CMAKE_DL_LIBS})
