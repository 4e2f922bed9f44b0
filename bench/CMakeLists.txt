file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(benchmark ${sources})
sandlot_unify(benchmark ${sources})
target_link_libraries(benchmark PRIVATE sandlot_backend_kubernetes sandlot_store CLI11::CLI11)
