# These run inside the image and may need nothing from it but libc. They are embedded in the daemon.
macro(sandlot_guest_options)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  set(CMAKE_POSITION_INDEPENDENT_CODE ON)
  set(CMAKE_CXX_VISIBILITY_PRESET hidden)
  add_compile_options(-fno-exceptions -fno-rtti)
  add_link_options(-static-libstdc++ -static-libgcc LINKER:--exclude-libs,ALL LINKER:--gc-sections)
endmacro()
sandlot_guest_options()

add_library(shim STATIC shim/basic.cc shim/confine.cc shim/fork_server.cc shim/job_pipes.cc
  shim/reaper.cc shim/server_memory.cc shim/warden.cc)
target_include_directories(shim PUBLIC . ../src)

add_library(close-packing MODULE shim/close_packing.cc)
set_target_properties(close-packing PROPERTIES PREFIX "")

add_executable(cold-server shim/cold_server.cc)
target_link_libraries(cold-server PRIVATE shim)

# Only Python's stable ABI is used, so the host's headers serve the image's newer interpreter.
pkg_check_modules(Python REQUIRED python3)
add_library(python_binding OBJECT shim/python_module.cc)
target_include_directories(python_binding SYSTEM PRIVATE ${Python_INCLUDE_DIRS})
target_link_libraries(python_binding PUBLIC shim)
add_library(python_shim MODULE)
target_link_libraries(python_shim PRIVATE python_binding)
set_target_properties(python_shim PROPERTIES PREFIX "" OUTPUT_NAME shim SUFFIX .abi3.so)

add_library(node_binding OBJECT shim/node_addon.cc)
target_link_libraries(node_binding PUBLIC shim)
add_library(node_shim MODULE)
target_link_libraries(node_shim PRIVATE node_binding)
set_target_properties(node_shim PROPERTIES PREFIX "" OUTPUT_NAME shim SUFFIX .node)
