add_executable(benchmark main.cc connection.cc contenders.cc daemon.cc measure.cc storage.cc
  workspaces.cc)
target_link_libraries(benchmark PRIVATE sandlot_http CLI11::CLI11)
