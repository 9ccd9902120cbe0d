# scripts/benchmark builds and runs these.
find_package(benchmark CONFIG QUIET)
if(NOT benchmark_FOUND)
  return()
endif()
set_directory_properties(PROPERTIES EXCLUDE_FROM_ALL ON)

add_library(contenders STATIC contenders.cc drivers.cc)
grpc_retry_configure(contenders)
target_link_libraries(contenders PUBLIC absl::str_format echo grpc_retry process)

grpc_retry_program(server server.cc LINK absl::time echo)
grpc_retry_program(calls_benchmark calls_benchmark.cc cases.cc LINK contenders)
grpc_retry_program(core_benchmark core_benchmark.cc
                   LINK benchmark::benchmark grpc_retry process)
grpc_retry_program(policy_data policy_data.cc LINK contention)
grpc_retry_program(scenario scenario.cc LINK contenders local_etcd)
grpc_retry_program(fleet_backend fleet_backend.cc LINK contenders)
grpc_retry_program(fleet_client fleet_client.cc LINK absl::flags_parse contenders)
grpc_retry_program(streams streams.cc LINK echo grpc_retry process)
