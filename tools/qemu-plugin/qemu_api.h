/* The part of QEMU's plugin interface that is the same from 7.2 to 10. Distributions ship no
 * header for it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef uint64_t PluginId;
typedef struct QemuBlock QemuBlock;
typedef struct QemuInstruction QemuInstruction;

typedef void TranslateCallback(PluginId id, QemuBlock *block);
typedef void ExecuteCallback(unsigned core, void *data);
typedef void AccessCallback(unsigned core, uint32_t kind, uint64_t address, void *data);

enum { CALLBACK_USES_NO_REGISTERS = 0, ACCESS_ANY = 3 };

void qemu_plugin_register_vcpu_tb_trans_cb(PluginId id, TranslateCallback *callback);
void qemu_plugin_register_vcpu_insn_exec_cb(QemuInstruction *instruction, ExecuteCallback *callback,
                                            int flags, void *data);
void qemu_plugin_register_vcpu_mem_cb(QemuInstruction *instruction, AccessCallback *callback,
                                      int flags, int accesses, void *data);
size_t qemu_plugin_tb_n_insns(const QemuBlock *block);
QemuInstruction *qemu_plugin_tb_get_insn(const QemuBlock *block, size_t index);
uint64_t qemu_plugin_insn_vaddr(const QemuInstruction *instruction);

/* New in version 2 of the interface, and NULL before that. */
__attribute__((weak)) int qemu_plugin_num_vcpus(void);

/* What QEMU looks for in a plugin. */
extern int qemu_plugin_version;
int qemu_plugin_install(PluginId id, const void *info, int argc, char **argv);
