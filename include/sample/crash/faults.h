/* What the system control block says about exceptions and faults. */
#pragma once

#include "arm/exception.h"
#include "target/dump/dump.h"
#include "unwind/unwind.h"

/* Adds the registers that unwinding and faults_describe() can use. Reading changes none of them. */
bool faults_read_registers(Target *target, Dump *dump, GError **error);

/* A new list of phrases, one for each cause that the fault status registers hold. */
char **faults_describe(const Dump *dump);

/* The status registers keep old causes, which matter only while a fault is being handled. */
bool faults_are_active(const Dump *dump, const Stack *stack);
