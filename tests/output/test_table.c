#include "../harness/unit.h"

#include "output/number.h"
#include "output/table.h"

static const TableColumn COLUMNS[] = {
    { "name", "Name", ALIGN_LEFT },
    { "hidden", NULL, ALIGN_LEFT },
    { "used", "Used", ALIGN_RIGHT },
};

static void tables_align_and_escape(void **state)
{
    static const struct {
        Format format;
        const char *text;
    } cases[] = {
        { FORMAT_TABLE, "Name        Used\n"
                        "日本           7\n"
                        "a|<b>\uFFFD_c_d  1234\n"
                        "\n"
                        "*Mind* this\n" },
        { FORMAT_MARKDOWN, "| Name | Used |\n"
                           "|:--|--:|\n"
                           "| 日本 | 7 |\n"
                           "| a\\|\\<b\\>\uFFFD\\_c_d | 1234 |\n"
                           "\n"
                           "\\*Mind\\* this\n" },
    };
    (void)state;
    g_autoptr(Table) table = table_new("rows", COLUMNS, G_N_ELEMENTS(COLUMNS));
    table_text(table, "日本");
    table_text(table, NULL);
    table_integer(table, 7);
    table_text(table, "a|<b>\033_c_d");
    table_text(table, "unseen");
    table_integer(table, 1234);
    table_note(table, "*Mind* this");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = NULL;
        size_t size;
        FILE *stream = open_memstream(&text, &size);
        table_write(table, cases[i].format, stream);
        fclose(stream);
        assert_string_equal(text, cases[i].text);
    }
}

static void numbers_read_well(void **state)
{
    static const struct {
        Number (*write)(double value);
        double value;
        const char *text;
    } cases[] = {
        { number_plain, 0, "0" },
        { number_plain, 1000, "1000" },
        { number_plain, 0.1 + 0.2, "0.3" },
        { number_plain, 1e-7, "0.0000001" },
        { number_plain, 9007199254740992.0, "9007199254740992" },
        { number_grouped, 999, "999" },
        { number_grouped, 1234567.8, "1,234,568" },
        { number_grouped, -123456, "-123,456" },
        { number_grouped, 2.5, "2.5" },
        { number_duration, 0, "0 s" },
        { number_duration, 10, "10.0 s" },
        { number_duration, 0.00061, "610 us" },
    };
    (void)state;
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_string_equal(cases[i].write(cases[i].value).text, cases[i].text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tables_align_and_escape),
        cmocka_unit_test(numbers_read_well),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
