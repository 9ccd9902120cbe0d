# How this project's targets are built.

set(takes_gnu_flags $<CXX_COMPILER_ID:GNU,Clang,AppleClang>)

# Settings for every target. Private headers are named from the project's root.
function(grpc_retry_configure target)
  target_compile_features(${target} PUBLIC cxx_std_17)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_include_directories(${target} SYSTEM
                             PRIVATE ${PROJECT_BINARY_DIR}/generated)
  if(PROJECT_IS_TOP_LEVEL)
    target_compile_options(${target} PRIVATE "$<${takes_gnu_flags}:-Wall;-Wextra>")
  endif()
  if(GRPC_RETRY_PRECOMPILE)
    target_precompile_headers(${target} REUSE_FROM precompiled)
  endif()
endfunction()

# A library that users know as grpc_retry::<name>. No binary interface is promised,
# so each minor version has its own soname.
function(grpc_retry_library target name)
  add_library(${target} ${ARGN})
  add_library(grpc_retry::${name} ALIAS ${target})
  grpc_retry_configure(${target})
  set_target_properties(
    ${target}
    PROPERTIES EXPORT_NAME ${name}
               POSITION_INDEPENDENT_CODE ON
               CXX_VISIBILITY_PRESET default
               VERSION ${PROJECT_VERSION}
               SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  target_include_directories(
    ${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/interceptor/include>)
endfunction()

# grpc_retry_program(<target> <source>... LINK <library>...)
function(grpc_retry_program target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" LINK)
  add_executable(${target} ${arg_UNPARSED_ARGUMENTS})
  grpc_retry_configure(${target})
  target_link_libraries(${target} PRIVATE ${arg_LINK})
endfunction()

# Compiles a proto, named from the project's root, into `target`. With a third
# argument of GRPC, compiles its services too.
function(grpc_retry_proto target proto)
  set(out ${PROJECT_BINARY_DIR}/generated)
  string(REGEX REPLACE "\\.proto$" "" stem ${out}/${proto})
  set(files ${stem}.pb.cc ${stem}.pb.h)
  set(flags --cpp_out=${out})
  if("GRPC" IN_LIST ARGN)
    list(APPEND files ${stem}.grpc.pb.cc ${stem}.grpc.pb.h)
    list(APPEND flags --grpc_out=${out}
         --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>)
  endif()
  file(MAKE_DIRECTORY ${out})
  # Protobuf's own protos lie beside its headers.
  set(headers $<TARGET_PROPERTY:protobuf::libprotobuf,INTERFACE_INCLUDE_DIRECTORIES>)
  add_custom_command(
    OUTPUT ${files}
    COMMAND ${protoc} "-I$<JOIN:${PROJECT_SOURCE_DIR};${headers},;-I>" ${flags}
            ${PROJECT_SOURCE_DIR}/${proto}
    DEPENDS ${PROJECT_SOURCE_DIR}/${proto} ${protoc}
    COMMAND_EXPAND_LISTS VERBATIM)
  set_source_files_properties(
    ${files} PROPERTIES COMPILE_OPTIONS $<${takes_gnu_flags}:-w>
                        SKIP_UNITY_BUILD_INCLUSION ON)
  target_sources(${target} PRIVATE ${files})
endfunction()
