// sandlot_runner.shim: the fork server, for Python.

#define Py_LIMITED_API 0x030B0000
#include <Python.h>

#include <array>

#include "shim/fork_server.h"
#include "shim/job_pipes.h"

namespace sandlot::shim {
namespace {

constexpr std::size_t kLargestPooledSize = 512;  // Larger objects come from malloc.

// Takes, for good, the free blocks of one size that lie scattered over the server's heap, so that
// a sandbox's objects share a few new pages rather than each copying an old one.
void FillHoles(std::size_t size) {
  constexpr std::size_t kMostOfAPool = 12 << 10;
  constexpr std::size_t kMostBytes = 16 << 20;
  const char* previous = nullptr;
  for (std::size_t taken = 0, in_a_row = 0; taken < kMostBytes; taken += size) {
    const char* block = static_cast<const char*>(PyObject_Malloc(size));
    const bool adjacent = previous != nullptr && block > previous && block <= previous + size + 16;
    if (in_a_row >= kMostOfAPool && (!adjacent || size > kLargestPooledSize)) return;
    in_a_row = adjacent ? in_a_row + size : 0;
    previous = block;
  }
}

PyObject* PythonForkSandboxes(PyObject* /*module*/, PyObject* /*unused*/) {
  for (std::size_t size = 16; size <= kLargestPooledSize + 16; size += 16) FillHoles(size);
  // Once is enough: the server never runs Python again.
  PyOS_BeforeFork();
  const bool rehearse = ForkSandboxes();
  PyOS_AfterFork_Child();
  return PyBool_FromLong(rehearse ? 1 : 0);
}

PyObject* PythonAwaitJob(PyObject* /*module*/, PyObject* /*unused*/) {
  AwaitJob();
  return Py_BuildValue("");
}

PyObject* PythonReadJob(PyObject* /*module*/, PyObject* /*unused*/) {
  const std::string json = ReadJob();
  return PyUnicode_FromStringAndSize(json.data(), json.size());
}

PyObject* PythonHasWorkFiles(PyObject* /*module*/, PyObject* /*unused*/) {
  return PyBool_FromLong(HasWorkFiles() ? 1 : 0);
}

PyObject* PythonFinish(PyObject* /*module*/, PyObject* result) {
  const char* bytes = PyBytes_AsString(result);
  if (bytes == nullptr) return nullptr;
  Finish(std::string_view(bytes, PyBytes_Size(result)));
}

// From Python 3.12 on, an object with None's reference count is never counted again. Using it then
// writes nothing, so a sandbox need not copy its page.
// Returns those in the list that were mortal.
PyObject* MakeImmortal(PyObject* /*module*/, PyObject* list) {
  constexpr unsigned long kPython312 = 0x030C0000;
  const Py_ssize_t size = PyList_Size(list);
  PyObject* changed = size < 0 ? nullptr : PyList_New(0);
  for (Py_ssize_t i = 0; changed != nullptr && i < size && Py_Version >= kPython312; ++i) {
    PyObject* object = PyList_GetItem(list, i);
    if (Py_REFCNT(object) > INT32_MAX) continue;
    Py_SET_REFCNT(object, Py_REFCNT(Py_None));
    if (PyList_Append(changed, object) != 0) return nullptr;
  }
  return changed;
}

std::array<PyMethodDef, 7> methods{{
    {"make_immortal", MakeImmortal, METH_O, nullptr},
    {"fork_sandboxes", PythonForkSandboxes, METH_NOARGS, nullptr},
    {"await_job", PythonAwaitJob, METH_NOARGS, nullptr},
    {"read_job", PythonReadJob, METH_NOARGS, nullptr},
    {"has_work_files", PythonHasWorkFiles, METH_NOARGS, nullptr},
    {"finish", PythonFinish, METH_O, nullptr},
    {},
}};

PyModuleDef definition{PyModuleDef_HEAD_INIT, "shim", nullptr, -1, methods.data()};

}  // namespace
}  // namespace sandlot::shim

// NOLINTNEXTLINE(readability-identifier-naming): Python chooses this name.
PyMODINIT_FUNC PyInit_shim() { return PyModule_Create(&sandlot::shim::definition); }
