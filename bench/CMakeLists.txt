add_subdirectory(floor_shim)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(benchmark ${sources})
sandlot_unify(benchmark ${sources})
target_link_libraries(benchmark PRIVATE sandlot_backend_kubernetes sandlot_store CLI11::CLI11)
target_compile_definitions(benchmark PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_compile_options(benchmark PRIVATE -O1)
sandlot_embed(benchmark FloorShims
  python/sandlot_runner/shim.abi3.so "${CMAKE_CURRENT_BINARY_DIR}/floor_shim/libpython_floor.so"
  node/shim.node "${CMAKE_CURRENT_BINARY_DIR}/floor_shim/libnode_floor.so")
add_dependencies(benchmark python_floor node_floor)
