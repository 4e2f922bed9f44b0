add_executable(benchmark main.cc contenders.cc daemon.cc measure.cc)
target_link_libraries(benchmark PRIVATE sandlot_base Boost::headers CLI11::CLI11)
