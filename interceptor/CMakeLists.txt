# Each folder under src/ is one layer, whole.
function(layer_sources variable)
  list(TRANSFORM ARGN REPLACE ".+" "src/\\0/*.cc" OUTPUT_VARIABLE patterns)
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

layer_sources(sources base policy engine)
grpc_retry_library(grpc_retry_core core ${sources})
target_link_libraries(
  grpc_retry_core
  PUBLIC absl::function_ref absl::hash absl::random_bit_gen_ref
         absl::random_random absl::status absl::statusor absl::strings
         absl::time Threads::Threads ${CMAKE_DL_LIBS})

layer_sources(sources options observers call transport bridge config)
grpc_retry_library(grpc_retry grpc_retry ${sources})
grpc_retry_proto(grpc_retry proto/grpc_retry/v1/config.proto)
grpc_retry_proto(grpc_retry proto/grpc_retry/v1/status.proto)
target_link_libraries(
  grpc_retry
  PUBLIC grpc_retry_core ${grpc_library} protobuf::libprotobuf absl::flat_hash_map
         absl::flat_hash_set absl::inlined_vector absl::str_format)

# Private, and so not installed.
layer_sources(sources sim)
add_library(grpc_retry_sim STATIC EXCLUDE_FROM_ALL ${sources})
grpc_retry_configure(grpc_retry_sim)
target_link_libraries(grpc_retry_sim PUBLIC grpc_retry)

grpc_retry_library(grpc_retry_testkit testkit src/testkit/testkit.cc)
target_link_libraries(grpc_retry_testkit PUBLIC grpc_retry_core)

grpc_retry_library(grpc_retry_fake_time fake_time src/testkit/fake_time.cc)
target_link_libraries(grpc_retry_fake_time PUBLIC grpc_retry)

grpc_retry_library(grpc_retry_faults faults src/testkit/faults.cc
                   src/testkit/faulty_attempts.cc)
target_link_libraries(grpc_retry_faults PUBLIC grpc_retry)

grpc_retry_library(grpc_retry_scripted_server scripted_server
                   src/testkit/scripted_server.cc)
target_link_libraries(grpc_retry_scripted_server
                      PUBLIC absl::time ${grpc_library} protobuf::libprotobuf)

# Each of these is a header alone, so that this project does not depend on the
# library that it needs. Whoever uses one has found that library.
function(header_library name own other)
  add_library(grpc_retry_${name} INTERFACE)
  add_library(grpc_retry::${name} ALIAS grpc_retry_${name})
  set_target_properties(grpc_retry_${name} PROPERTIES EXPORT_NAME ${name})
  target_link_libraries(grpc_retry_${name}
                        INTERFACE ${own} $<TARGET_NAME_IF_EXISTS:${other}>)
endfunction()

header_library(mock_retrier grpc_retry_testkit GTest::gmock)
header_library(opentelemetry grpc_retry opentelemetry-cpp::api)
