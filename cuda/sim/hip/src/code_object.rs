//! Code objects, as far as the device needs them: an ELF file for an AMD GPU, with a descriptor for each kernel.

use libc::Elf64_Ehdr as Header;

const MAGIC: &[u8; 4] = b"\x7fELF";
const MACHINE_AMDGPU: u16 = 224;

pub struct CodeObject(pub Vec<u8>);

fn descriptor(kernel: &str) -> String {
    format!("{kernel}.kd\0")
}

/// As the metadata spells it, without features such as `xnack`.
fn target(architecture: &str) -> String {
    format!("amdgcn-amd-amdhsa--{}", architecture.split(':').next().unwrap_or_default())
}

impl CodeObject {
    /// One that names its target and its kernels, and has no code.
    pub fn naming<'a>(architecture: &str, kernels: impl Iterator<Item = &'a str>) -> Self {
        let names: String = kernels.map(descriptor).chain([target(architecture)]).collect();
        let mut bytes = vec![0; size_of::<Header>()];
        let end = (bytes.len() + names.len()) as u64;
        for (offset, field) in [
            (0, &MAGIC[..]),
            (std::mem::offset_of!(Header, e_machine), &MACHINE_AMDGPU.to_le_bytes()),
            (std::mem::offset_of!(Header, e_shoff), &end.to_le_bytes()),
        ] {
            bytes.splice(offset..offset + field.len(), field.iter().copied());
        }
        bytes.extend(names.bytes());
        Self(bytes)
    }

    /// `None` for any other kind of image. HIP is given no length: the names come before the section headers.
    ///
    /// # Safety
    /// `image` points to a whole ELF file, or to a C string.
    pub unsafe fn read(image: *const u8) -> Option<Self> {
        // SAFETY: the caller's promise. The comparison ends at the first byte that differs.
        unsafe {
            let is_elf = MAGIC.iter().enumerate().all(|(index, byte)| image.add(index).read() == *byte);
            let header = is_elf.then(|| image.cast::<Header>().read_unaligned())?;
            (header.e_machine == MACHINE_AMDGPU)
                .then(|| Self(std::slice::from_raw_parts(image, header.e_shoff as usize).to_vec()))
        }
    }

    pub fn is_for(&self, architecture: &str) -> bool {
        self.contains(&target(architecture))
    }

    pub fn has(&self, kernel: &str) -> bool {
        self.contains(&format!("\0{}", descriptor(kernel)))
    }

    fn contains(&self, text: &str) -> bool {
        self.0.windows(text.len()).any(|window| window == text.as_bytes())
    }
}
