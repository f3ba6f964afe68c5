#![no_std]
#![no_main]

use core::mem::MaybeUninit;

#[inline(never)]
fn sample() {
    let mut buffer = MaybeUninit::<[u8; 600]>::uninit();
    unsafe { core::arch::asm!("/* {} */", in(reg) buffer.as_mut_ptr()) };
}

#[no_mangle]
extern "C" fn _start() -> ! {
    loop {
        sample();
    }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}
