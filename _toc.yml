format: jb-book
root: book/intro
parts:
  - caption: The course
    chapters:
      - file: notebooks/solved/01_lecture_U0T4
        title: "Lecture: architectures and evaluation"
      - file: notebooks/solved/02_lab_U0L4
        title: "Lab: build a U-Net and an FID"
      - file: notebooks/solved/03_first_flow
      - file: notebooks/solved/07_diffusion_code
      - file: notebooks/solved/04_practice
      - file: notebooks/solved/05_samplers
      - file: notebooks/solved/06_problem_set
  - caption: Reference
    chapters:
      - file: book/glossary
      - file: book/bibliography
      - file: docs/harness
      - file: docs/warnings
      - file: docs/images
      - file: docs/own-data
      - file: docs/models
      - file: docs/saving
      - file: docs/benchmarks
      - file: book/api
  - caption: For instructors
    chapters:
      - file: docs/instructors
      - file: docs/teaching-pack
      - file: book/teaching_pack/run-sheets
      - file: book/exam
      - file: docs/marking
      - file: docs/grading
      - file: docs/own-course
      - file: docs/exercises
      - file: docs/export
