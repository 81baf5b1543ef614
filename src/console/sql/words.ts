// The words of Thaw's SQL, and how to write a name so that it is not taken for one.

const words = (text: string): string[] => text.trim().split(/\s+/);

export const KEYWORDS = words(`
  ALL AND AS ASC BETWEEN BOTH BY CASE CAST CROSS CUBE CURRENT_DATE CURRENT_TIMESTAMP DESC DISTINCT ELSE END ESCAPE
  EXCEPT EXISTS EXPLAIN EXTRACT FALSE FETCH FILTER FOR FROM FULL GROUP GROUPING HAVING IN INNER INTERSECT INTERVAL IS
  JOIN LEADING LEFT LIKE LIMIT LOCALTIMESTAMP NATURAL NOT NULL NULLS OFFSET ON OR ORDER OUTER OVER PLAN RIGHT ROLLUP
  SELECT SET SETS THEN TO TRAILING TRUE UNION UNKNOWN USING VALUES WHEN WHERE WINDOW WITH
`);

export const TYPES = words("ARRAY BIGINT BOOLEAN CHAR DATE DECIMAL DOUBLE FLOAT INTEGER REAL TIMESTAMP VARCHAR");

export const RESERVED = new Set([...KEYWORDS, ...TYPES]);

export const quoteName = (name: string): string =>
  /^[A-Za-z_]\w*$/.test(name) && !RESERVED.has(name.toUpperCase()) ? name : `"${name.replaceAll('"', '""')}"`;

export const isNumeric = (sqlType: string): boolean => /^(BIGINT|INTEGER|DOUBLE|FLOAT|DECIMAL|REAL)$/.test(sqlType);
export const isTime = (sqlType: string): boolean => sqlType === "TIMESTAMP" || sqlType === "DATE";
