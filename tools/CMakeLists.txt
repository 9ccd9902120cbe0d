grpc_retry_program(grpc_retry_command main.cc check.cc explain.cc schedule.cc
                   LINK grpc_retry absl::str_format)
set_target_properties(grpc_retry_command PROPERTIES OUTPUT_NAME grpc-retry
                                                    INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS grpc_retry_command)
