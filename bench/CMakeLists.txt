add_executable(benchmark main.cc connection.cc contenders.cc daemon.cc measure.cc storage.cc)
target_link_libraries(benchmark PRIVATE sandlot_base Boost::headers CLI11::CLI11)
