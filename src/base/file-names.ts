/** The folder beside a test file that holds its tests' cassettes. */
export const TEST_CASSETTES = '__cassettes__';
