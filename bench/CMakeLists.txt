file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(benchmark ${sources})
sandlot_unify(benchmark ${sources})
target_link_libraries(benchmark PRIVATE sandlot_http CLI11::CLI11)
