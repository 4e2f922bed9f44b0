# sandlot_embed(TARGET FUNCTION NAME PATH [NAME PATH]...)
# Adds `std::vector<EmbeddedFile> sandlot::FUNCTION()` to TARGET.
function(sandlot_embed target function)
  set(assembly "")
  set(declarations "")
  set(entries "")
  set(paths "")
  while(ARGN)
    list(POP_FRONT ARGN name path)
    string(MAKE_C_IDENTIFIER "${function}_${name}" symbol)
    string(APPEND assembly "${symbol}: .incbin \"${path}\"\n${symbol}_end:\n")
    string(APPEND declarations "extern \"C\" const char ${symbol}[], ${symbol}_end[];\n")
    string(APPEND entries "    {\"${name}\", {${symbol}, ${symbol}_end}},\n")
    list(APPEND paths "${path}")
  endwhile()
  set(source "${CMAKE_CURRENT_BINARY_DIR}/${function}.cc")
  file(CONFIGURE OUTPUT "${source}" @ONLY CONTENT [[
#include <vector>
#include "base/embedded_file.h"
asm(R"(.pushsection .rodata
@assembly@.popsection)");
@declarations@
namespace sandlot {
std::vector<EmbeddedFile> @function@() {
  return {
@entries@  };
}
}
]])
  target_sources(${target} PRIVATE "${source}")
  set_source_files_properties("${source}" PROPERTIES OBJECT_DEPENDS "${paths}")
endfunction()

# Appends a NAME PATH pair to LIST for each file under DIRECTORY that matches a pattern.
function(sandlot_list_files list directory)
  list(TRANSFORM ARGN PREPEND "${directory}/")
  file(GLOB_RECURSE names CONFIGURE_DEPENDS RELATIVE "${directory}" ${ARGN})
  foreach(name IN LISTS names)
    list(APPEND ${list} "${name}" "${directory}/${name}")
  endforeach()
  set(${list} "${${list}}" PARENT_SCOPE)
endfunction()
