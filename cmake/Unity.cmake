# sandlot_unify(TARGET SOURCE...): compiles the sources as one unit, so that the standard library's
# templates are instantiated once. File-local names must therefore differ between them.
function(sandlot_unify target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  set_source_files_properties(${ARGN} PROPERTIES UNITY_GROUP all)
endfunction()
