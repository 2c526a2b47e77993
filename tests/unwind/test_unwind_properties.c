/* Walks through random code and random stacks, both made to look nearly right. */
#include "../harness/unit.h"

#include "../fuzz/unwind_input.h"

static uint16_t random_instruction(GRand *random)
{
    static const struct {
        uint16_t code, free_bits;
    } forms[] = {
        { 0xB500, 0x0090 },                     /* push {..., lr} */
        { 0xBD00, 0x0090 },                     /* pop {..., pc} */
        { 0xB000, 0x0083 },                     /* add or sub sp */
        { 0x4780, 0x007C },                     /* blx, blxns */
        { 0x4798, 0x0000 },                     /* blx r3 */
        { 0x4798, 0x0000 }, { 0x4700, 0x007C }, /* bx, bxns */
        { 0x4600, 0x00FF },                     /* mov */
        { 0xAF00, 0x0003 },                     /* add r7, sp */
        { 0xBF00, 0x00FF },                     /* it */
        { 0xD000, 0x0FFF },                     /* conditional branch */
        { 0xE8DF, 0x0000 },                     /* the first half of tbb */
        { 0xF000, 0x0000 },                     /* the halves of a short bl */
        { 0xF800, 0x007F }, { 0x0000, 0xFFFF },
    };
    size_t form = g_rand_int_range(random, 0, G_N_ELEMENTS(forms));
    return forms[form].code | (g_rand_int(random) & forms[form].free_bits);
}

static uint32_t random_word(GRand *random, const UnwindInput *input)
{
    switch (g_rand_int_range(random, 0, 12)) {
    case 0:
        return g_rand_int(random);
    case 1:
        return 0xFFFFFF80 | (g_rand_int(random) & 0x7D);
    case 2:
        return 0xFEFFFFFE | g_rand_boolean(random);
    case 3:
        return STACK_ADDRESS + 4 * g_rand_int_range(random, 0, STACK_WORDS);
    default:
        break;
    }
    size_t index = g_rand_int_range(random, 0, CODE_BYTES / 2);
    while (index + 1 < CODE_BYTES / 2 && input->code[index] != 0x4798)
        index++;
    return CODE_ADDRESS + 2 * index + 3;
}

static UnwindInput random_input(uint32_t seed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    UnwindInput input;
    for (size_t i = 0; i < G_N_ELEMENTS(input.code); i++)
        input.code[i] = 2 * i % FUNCTION_BYTES ? random_instruction(random) : 0xB510;
    for (size_t i = 0; i < STACK_WORDS; i++)
        input.stack[i] = random_word(random, &input);
    for (size_t i = 0; i < CPU_REGISTER_COUNT; i++)
        input.registers[i] = i < CPU_MSP ? random_word(random, &input)
                                         : STACK_ADDRESS + 4 * (g_rand_int(random) % 32);
    input.registers[CPU_SP] = STACK_ADDRESS;
    input.registers[CPU_PC] = CODE_ADDRESS;
    return input;
}

static void any_code_and_stack_end_in_a_result(void **state)
{
    (void)state;
    size_t deep_walks = 0;
    for (uint32_t seed = 1; seed <= 400; seed++) {
        UnwindInput input = random_input(seed);
        deep_walks += exercise(&input) >= 4;
    }
    assert_in_range(deep_walks, 25, 400);
}

static void an_endless_chain_of_records_ends_at_the_depth_limit(void **state)
{
    (void)state;
    static Snapshot snapshot;
    static Stack stack;
    const uint32_t words = 4 * STACK_MAX_FRAMES;
    uint32_t *records = snapshot_add(&snapshot, (Span){ STACK_ADDRESS, words });
    for (uint32_t i = 0; i < words; i++)
        records[i] = i % 2 ? CODE_ADDRESS | 1 : STACK_ADDRESS + 4 * i + 8;
    registers_set(&snapshot.registers, CPU_PC, CODE_ADDRESS);
    registers_set(&snapshot.registers, CPU_SP, STACK_ADDRESS);
    registers_set(&snapshot.registers, CPU_R7, STACK_ADDRESS);
    g_autoptr(Unwinder) unwinder = unwinder_new(NULL, (UnwindOptions){ .method = UNWIND_FP });

    unwinder_walk(unwinder, &snapshot, &stack);
    assert_int_equal(stack.end, END_TOO_DEEP);
    assert_int_equal(stack.depth, STACK_MAX_FRAMES);

    records[4] = STACK_ADDRESS;
    unwinder_walk(unwinder, &snapshot, &stack);
    assert_int_equal(stack.end, END_BAD_FRAME);
    assert_int_equal(stack.depth, 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_code_and_stack_end_in_a_result),
        cmocka_unit_test(an_endless_chain_of_records_ends_at_the_depth_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
