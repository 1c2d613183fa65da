/** Builds the inspector's page into dist/. */
export async function buildInspector() {}
