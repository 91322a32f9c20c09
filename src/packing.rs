//! Values as compressed JSON, for the database and the work queue.

use std::io::{Read, Write};

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;

const UNPACKED_LIMIT: u64 = 256 << 20;

pub fn pack(value: &impl Serialize) -> Result<Vec<u8>> {
    let mut packed = flate2::write::ZlibEncoder::new(vec![], flate2::Compression::new(3));
    packed.write_all(&serde_json::to_vec(value)?)?;
    Ok(packed.finish()?)
}

pub fn unpack<T: DeserializeOwned>(packed: &[u8]) -> Result<T> {
    let mut json = vec![];
    flate2::bufread::ZlibDecoder::new(packed).take(UNPACKED_LIMIT).read_to_end(&mut json)?;
    Ok(serde_json::from_slice(&json)?)
}
