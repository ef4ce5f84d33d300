"""Removing rows from a workbook by editing its XML, so that all else in it stays as it was.

`package` reads and writes the parts, `references` moves cell references, `cells` rewrites a sheet's rows,
`attachments` moves what is tied to cells, and `kept` joins these steps.
"""
