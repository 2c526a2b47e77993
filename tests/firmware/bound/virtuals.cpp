/* A virtual call leads only to what the vtables have in its slot, and a throw to a landing pad. */

#include "cortex_m.h"

static volatile unsigned zero;

template <unsigned size> NOINLINE void use()
{
    volatile char bytes[size];
    bytes[zero] = 1;
    zero = bytes[zero] - 1;
}

struct Shape {
    virtual void draw() = 0;
    virtual void save() = 0;
};

struct Dot : Shape {
    void draw() override
    {
        use<100>();
    }
    void save() override
    {
        use<3000>();
    }
};

struct Line : Shape {
    void draw() override
    {
        use<300>();
    }
    void save() override
    {
        use<8>();
    }
};

extern "C" NOINLINE void via_vtable(Shape *shape)
{
    shape->draw();
    zero = zero;
}

#if __cpp_exceptions
NOINLINE static void fail()
{
    if (!zero)
        throw 1;
}

extern "C" NOINLINE void via_landing_pad()
{
    try {
        fail();
    } catch (int) {
        use<9000>();
    }
}
#else
extern "C" void __cxa_pure_virtual()
{
}
#endif

int main()
{
    Dot dot;
    Line line;
    for (;;) {
        via_vtable(&dot);
        via_vtable(&line);
#if __cpp_exceptions
        via_landing_pad();
#endif
    }
}
