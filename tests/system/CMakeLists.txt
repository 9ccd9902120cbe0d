# A program of its own, since it replaces functions of the C library.
grpc_retry_tests(system_test test_support ${CMAKE_DL_LIBS})
