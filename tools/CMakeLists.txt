file(GLOB sources CONFIGURE_DEPENDS *.cc)
grpc_retry_program(grpc_retry_command ${sources}
                   LINK grpc_retry_sim absl::str_format)
set_target_properties(grpc_retry_command PROPERTIES OUTPUT_NAME grpc-retry)
